import logging

import pytest

from descheduler_operator.kube import logs


@pytest.fixture
def logged(capsys, monkeypatch):
    """A function that sets logging up, and gives what one record of Kopf's comes to."""
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging, "captureWarnings", lambda _: None)

    def log(message, *, as_json):
        logs.configure(as_json=as_json, level="notset")
        logging.getLogger("kopf.clients").error("Request failed: %s", message)
        return capsys.readouterr().err

    return log


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize("scheme", ["Bearer", "Basic"])
def test_kopfs_errors_are_one_line_without_credentials(logged, scheme, as_json):
    (line,) = logged(f"500\nheaders=<'Authorization': '{scheme} aHVudGVyMg=='>", as_json=as_json).splitlines()
    assert f"'Authorization': '{scheme}'" in line and "aHVudGVyMg" not in line
