import re
from collections import Counter

from descheduler_operator.cluster.selectors import VALUE_PATTERN
from descheduler_operator.cluster.wire import OwnerReference
from descheduler_operator.controller.records import KEPT_SECONDS, record_of, surplus
from descheduler_operator.planning.history import Attempt, Intent
from tests.support.world import NOW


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


def test_the_longest_names_give_valid_names_and_labels():
    name = "a" * 199 + "." + "b" * 53
    fields = {"id": "0123456789ab", "strategy": "S", "pod_uid": "u", "namespace": "shop", "source": "a"}
    owner = OwnerReference("StatefulSet", name)
    attempt = Attempt(policy="p (deleted)", intent=Intent.MOVE, name=name, top_owner=owner, started=NOW, **fields)
    metadata = record_of(attempt)["metadata"]
    assert metadata["name"] == "a" * 199 + "-0123456789ab"
    assert all(re.fullmatch(VALUE_PATTERN, value) and len(value) <= 63 for value in metadata["labels"].values())
