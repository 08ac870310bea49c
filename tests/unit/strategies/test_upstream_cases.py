"""With safeguards off, we make the evictions that upstream's binary made."""

import json
from collections import Counter

import pytest
from typer.testing import CliRunner

from descheduler_operator.cli.main import app
from tests.support.paths import CASES


@pytest.mark.parametrize("path", sorted((CASES / "upstream").glob("*.json")), ids=lambda path: path.stem)
def test_plan_without_safeguards_agrees(path, tmp_path):
    case = json.loads(path.read_text())
    (snapshot := tmp_path / "cluster.json").write_text(json.dumps(case["cluster"]))
    arguments = ["plan", "-f", "-", "--snapshot", str(snapshot), "--now", case["now"], "--no-safeguards", "-o", "json"]
    evictions = json.loads(
        CliRunner().invoke(app, arguments, json.dumps(case["policy"]), catch_exceptions=False).stdout
    )["evictions"]

    pods = (item["metadata"] for item in case["cluster"]["items"] if item["kind"] == "Pod")
    apps = {(pod["namespace"], pod["name"]): pod["labels"]["app"] for pod in pods}
    by_node = any("node" in entry for entry in case["evictions"])
    made = Counter((e["namespace"], apps[e["namespace"], e["pod"]], e["node"] if by_node else None) for e in evictions)
    assert made == {
        (entry["namespace"], entry["app"], entry.get("node")): entry["count"] for entry in case["evictions"]
    }
