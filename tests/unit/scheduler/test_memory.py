"""What teams write does not multiply the memory that a plan takes."""

import tracemalloc

import numpy as np
import pytest

from descheduler_operator.cluster import slot_cache
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import History
from tests.support import greedy
from tests.support.shapes import apart
from tests.support.virtual import spec_of
from tests.support.world import NOW, World, evicted


def megabytes_to_plan(world):
    snapshot, spec = world.snapshot(), spec_of(greedy.PLUGINS)
    np.unique([])  # its first call imports a megabyte of modules
    tracemalloc.start()
    try:
        assert "web-0" in evicted(cycle.plan(snapshot, spec, History(), NOW))
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shape", greedy.GREEDY)
def test_one_greedy_pod_costs_little(shape, monkeypatch):
    monkeypatch.setattr(slot_cache, "_MOST_BYTES", 2**18)  # in proportion to this small cluster
    assert megabytes_to_plan(greedy.with_a_greedy_pod(greedy.teams(1000, 150), shape, 400)) < 3


def test_terms_across_namespaces_do_not_grow_with_their_square():
    assert megabytes_to_plan(greedy.teams(50, 200, kept_apart=True)) < 3


@pytest.mark.parametrize(
    ("rule", "fits"),
    [
        ({"key": "app", "operator": "In", "values": ["db", "cache"]}, ["a", "d"]),
        ({"key": "app", "operator": "NotIn", "values": ["db", "web"]}, ["a", "b", "d"]),
        ({"key": "tier", "operator": "Exists"}, ["a", "c", "d"]),
        ({"key": "tier", "operator": "DoesNotExist"}, ["b", "d"]),
    ],
)
def test_each_operator_selects_across_the_namespaces_that_a_term_names(rule, fits):
    not_lab = {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["lab"]}]}
    affinity = apart("", labelSelector={"matchExpressions": [rule]}, namespaceSelector=not_lab)
    world = World(*"abcd").run("web", {"a": 1}, affinity=affinity)
    world.run("db", {"b": 1}, namespace="shop", labels={"tier": "data"}).run("cache", {"c": 1}, namespace="ads")
    assert world.run("cache", {"d": 1}, namespace="lab").fits("web-0") == fits
