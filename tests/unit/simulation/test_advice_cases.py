"""Shapes from real clusters. Each case is a story, and what `advise` must make of it."""

import json
import re

import pytest
from typer.testing import CliRunner

from descheduler_operator.cli.main import app
from descheduler_operator.cluster.names import ZONE
from tests.support.counting import Census
from tests.support.paths import CASES


@pytest.mark.parametrize("path", sorted((CASES / "advice").glob("*.json")), ids=lambda path: path.stem)
def test_the_advice_meets_what_the_case_expects(path):
    case = json.loads(path.read_text())
    expect, cluster = case["expect"], json.dumps(case["cluster"])
    arguments = ["advise", "--snapshot=-", "--now", case["now"], "--allow", case["allow"], "-o", "json"]
    output = CliRunner().invoke(app, arguments, cluster, catch_exceptions=False).stdout
    told = json.loads(output)
    evictions, kinds = told["simulation"]["evictions"], [finding["kind"] for finding in told["findings"]]

    if "evictions" in expect:
        assert expect["evictions"][0] <= len(evictions) <= expect["evictions"][1], case["story"]
    for name, zones in expect.get("leastZones", {}).items():
        after = Census(cluster, evictions)
        assert len({after.label(pod, ZONE) for pod in after.apps[name]}) >= zones, case["story"]
    if "findings" in expect:
        assert len(kinds) == expect["findings"]
    assert set(kinds).isdisjoint(expect.get("absent", ()))
    if "mentions" in expect:
        assert re.search(expect["mentions"], output, re.IGNORECASE)
    if "neverSays" in expect:
        assert not re.search(expect["neverSays"], output, re.IGNORECASE)
