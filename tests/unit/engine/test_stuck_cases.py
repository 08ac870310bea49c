"""Clusters in a bad state that no eviction would improve. tests/e2e/test_live_cases.py has those that one would."""

import pytest
import yaml

from descheduler_operator.cluster import names
from descheduler_operator.ledger.history import History
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.simulation.run import simulate
from tests.support.paths import CASES
from tests.support.shapes import resource
from tests.support.world import NOW, World


@pytest.mark.parametrize("path", sorted((CASES / "stuck").glob("*.yaml")), ids=lambda path: path.stem)
def test_nothing_is_evicted_and_the_pods_are_given_a_reason(path):
    case, world = yaml.safe_load(path.read_text()), World()
    for each in case["objects"]:
        if "template" in each["spec"]:
            world.place(each, case["layout"][each["metadata"]["name"]])
        else:
            world.add(each)
    for node, taints in case.get("lateTaints", {}).items():
        world.named("Node", node)["spec"]["taints"] = taints
    spec = {key: value for key, value in case["policy"].items() if key not in ("apiVersion", "kind")}
    policy = read_resource(resource(names.API_VERSION, names.KIND, "default", spec=spec))
    result = simulate(world.snapshot(), [("default", policy)], History(), NOW)
    assert len(result.evictions) == case["expect"]["evictions"] and result.settled
    assert {spared.refusal.reason for spared in result.last_plan.spared} == set(case["expect"]["reasons"])
