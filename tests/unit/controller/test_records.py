import re
from collections import Counter

from prometheus_client import CollectorRegistry

from descheduler_operator.cluster.selectors import VALUE_PATTERN
from descheduler_operator.cluster.wire import OwnerReference
from descheduler_operator.controller import records
from descheduler_operator.controller.audit import Audit
from descheduler_operator.controller.policies import Policies
from descheduler_operator.controller.records import KEPT_SECONDS, RecordWriter, record_of, surplus
from descheduler_operator.ledger.history import Attempt, Intent
from descheduler_operator.sandbox.objects import node
from tests.support.shapes import TAINTS, taint
from tests.support.virtual import Virtual
from tests.support.world import NOW, World


def made(namespace, number, newest=NOW):
    return {(namespace, str(age)): newest - age for age in range(number)}


def test_records_last_a_week():
    assert surplus(made("shop", 3, NOW - KEPT_SECONDS + 1), NOW) == [("shop", "2")]


def test_a_namespace_keeps_its_latest_thousand():
    assert surplus(made("busy", 1002) | made("calm", 5, NOW - 9000), NOW) == [("busy", "1000"), ("busy", "1001")]


def test_busy_namespaces_cannot_push_out_a_calm_ones_records():
    times = made("calm", 100, NOW - 9000)
    for number in range(11):
        times |= made(f"busy-{number}", 1000)
    assert Counter(namespace for namespace, _ in surplus(times, NOW)) == {f"busy-{n}": 100 for n in range(11)}


def test_a_record_that_is_given_up_before_and_after_its_move_ends_is_lost_once(monkeypatch):
    monkeypatch.setattr(records, "_MOST_WAITING", 0)
    registry = CollectorRegistry()
    virtual = Virtual(World(node("a", taints=[taint()]), "b").run("web", {"a": 1, "b": 2})).apply(TAINTS)
    virtual.listeners.append(RecordWriter(None, Audit(None, None, Policies(), None), registry).hear)
    virtual.run(100)
    assert virtual.outcomes == ["Moved"]
    assert registry.get_sample_value("descheduler_operator_records_lost_total") == 1


def test_the_longest_names_give_valid_names_and_labels():
    name = "a" * 199 + "." + "b" * 53
    fields = {"id": "0123456789ab", "strategy": "S", "pod_uid": "u", "namespace": "shop", "source": "a"}
    owner = OwnerReference("StatefulSet", name)
    attempt = Attempt(policy="p (deleted)", intent=Intent.MOVE, name=name, top_owner=owner, started=NOW, **fields)
    metadata = record_of(attempt)["metadata"]
    assert metadata["name"] == "a" * 199 + "-0123456789ab"
    assert all(re.fullmatch(VALUE_PATTERN, value) and len(value) <= 63 for value in metadata["labels"].values())
