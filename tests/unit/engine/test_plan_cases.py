"""Workloads and nodes as real clusters have them. Each case is a story, and what `plan` must make of it."""

import json
import re

import pytest
from typer.testing import CliRunner

from descheduler_operator.cli.main import app
from descheduler_operator.cluster.errors import BadInput
from tests.support.paths import CASES


@pytest.mark.parametrize("path", sorted((CASES / "plans").glob("*.json")), ids=lambda path: path.stem)
def test_plan_meets_what_the_case_expects(path, tmp_path):
    case = json.loads(path.read_text())
    expect = case["expect"]
    (snapshot := tmp_path / "cluster.json").write_text(json.dumps(case["cluster"]))
    arguments = ["plan", "-f", "-", "--snapshot", str(snapshot), "--now", case["now"], "-o", "json"]
    try:
        output = CliRunner().invoke(app, arguments, json.dumps(case["policy"]), catch_exceptions=False).stdout
        evictions = json.loads(output)["evictions"]
    except BadInput as error:
        assert "mentions" in expect, error  # only a case about a message may have its policy refused
        output, evictions = str(error), []

    least, most = expect["evictions"]
    evicted = {eviction["pod"] for eviction in evictions}
    assert least <= len(evictions) <= most, case["story"]
    assert evicted >= set(expect.get("pods", ())) and evicted.isdisjoint(expect.get("never", ()))
    for eviction in evictions if "to" in expect else ():
        assert eviction["expectedNodes"] and set(eviction["expectedNodes"]) <= set(expect["to"])
    if "mentions" in expect:
        assert re.search(expect["mentions"], output, re.IGNORECASE)
