import pytest

from descheduler_operator.controller.operator import warn_if_unsupported


@pytest.mark.parametrize(("minor", "found"), [(29, ["1.29"]), (30, []), (35, []), (36, ["1.36"]), (None, [])])
def test_which_versions_are_warned_of(caplog, minor, found):
    warn_if_unsupported(minor)
    assert [record.found for record in caplog.records] == found
