import json

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from descheduler_operator.cluster.stores import PodStore
from descheduler_operator.kube.informers import Informer
from descheduler_operator.kube.listing import Event

CHANGE = st.tuples(
    st.sampled_from(["ADDED", "DELETED", "BOOKMARK", "LIST"]),
    st.sampled_from("abc"),
    st.sampled_from("xy"),
    st.sampled_from(["1", "2", "?"]),
)


def view(store):
    owned = {owner: sorted(pod.uid for pod in store.owned_by(owner)) for owner in "xy"}
    return owned, {key: (pod.uid, pod.template.asks, pod.unreadable) for key, pod in store.records.items()}


@given(st.lists(CHANGE))
def test_after_any_events_the_cache_equals_a_fresh_list(changes):
    def listed():
        store = PodStore()
        store.replace(dict(map(store.kind.read, stored.values())))
        return store

    stored, informer = {}, Informer(None, PodStore())
    for version, (kind, name, owner, cpu) in enumerate(changes):
        metadata = {"name": name, "namespace": "n", "uid": f"u{version}", "ownerReferences": [{"uid": owner}]}
        spec = {"containers": [{"resources": {"requests": {"cpu": cpu}}}]}
        raw = json.dumps({"metadata": metadata | {"resourceVersion": str(version)}, "spec": spec}).encode()
        if kind in ("ADDED", "LIST"):
            stored[name] = raw
        elif kind == "DELETED":
            stored.pop(name, None)
        if kind == "LIST":  # the change fell in a gap
            informer.store.replace(listed().records)
        else:
            informer.take(Event(kind, msgspec.Raw(raw)))
            assert informer.version == str(version)
        assert view(informer.store) == view(listed())
