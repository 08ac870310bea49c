"""Clusters in a bad state, on the real scheduler. Each must end as its case expects, with no eviction wasted.

So must its simulation.
"""

import time

import pytest
import yaml

from descheduler_operator.cluster import names
from tests.support.cluster import assert_agrees, outcomes
from tests.support.paths import CASES
from tests.support.shapes import STEERING, resource


@pytest.mark.parametrize("path", sorted((CASES / "live").glob("*.yaml")), ids=lambda path: path.stem)
def test_the_case_meets_its_expectation(cluster, path):
    case = yaml.safe_load(path.read_text())
    spec = {key: value for key, value in case["policy"].items() if key not in ("apiVersion", "kind")}
    if case.get("steering"):
        cluster.grant("steering")
        spec["steering"] = STEERING
    operator = cluster.begin(case["objects"], case["layout"])
    for node, taints in case.get("lateTaints", {}).items():
        cluster.set_taints(node, *taints)
    if "usage" in case:
        cluster.measure(case["usage"])
    policy = resource(names.API_VERSION, names.KIND, "default", spec=spec | {"interval": "1s"})
    simulation = cluster.simulate(policy)

    with cluster.least_ready() as least:
        cluster.client.create(policy)
        status = cluster.settle()
        if "usage" in case:
            time.sleep(6)  # until the readings cover every move
            status = cluster.settle()

    evicted, counts = status["totals"]["evicted"], cluster.counts()
    assert evicted <= case["expect"]["evictions"]
    for node, (fewest, most) in case["expect"].get("pods", {}).items():
        assert fewest <= counts[node] <= most, (counts, status["summary"])
        assert fewest <= next(entry["podsAfter"] for entry in simulation["nodes"] if entry["name"] == node) <= most
    assert len(simulation["evictions"]) <= case["expect"]["evictions"]
    assert_agrees(simulation, evicted)
    assert set(outcomes(status)) <= {"Moved"}
    assert "" not in counts
    assert min(least.values()) >= 1
    assert evicted == cluster.gone() == operator.metric("descheduler_pods_evicted_total", result="success")
    assert operator.metric("descheduler_operator_forecasts_total", result="miss") == 0
    assert cluster.taints() == {}
    assert status["lastCycle"]["summary"].startswith("Nothing to evict")
    assert status["summary"].startswith(f"Evicted {evicted} pod" if evicted else "Nothing to evict")
