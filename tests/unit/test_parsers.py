"""The parsers that we wrote, and the cache that the watch feeds."""

import asyncio
import json
import math
from contextlib import suppress
from fractions import Fraction

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from descheduler_operator.cluster import selectors
from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.cluster.quantities import amount, seconds
from descheduler_operator.kube.informers import PodStore
from descheduler_operator.kube.listing import Event, events

SCALES = {
    "n": "1e-9",
    "u": "1e-6",
    "m": "1e-3",
    "": "1",
    "k": "1e3",
    "M": "1e6",
    "G": "1e9",
    "Ki": "1024",
    "Gi": "1073741824",
    "e3": "1e3",
    "E-2": "0.01",
}
words = st.from_regex(r"[a-c]([-.a-c]?[a-c])?", fullmatch=True)


@given(st.decimals(0, 10**5, places=3), st.sampled_from(list(SCALES)))
def test_a_quantity_is_its_number_times_its_suffix_rounded_up(number, suffix):
    exact = Fraction(number) * Fraction(SCALES[suffix])
    assert amount("memory", f"{number}{suffix}") == math.ceil(exact)
    assert amount("cpu", f"{number}{suffix}") == math.ceil(1000 * exact)


@pytest.mark.parametrize("text", ["", "Mi", "1K", "1 Gi", "1e", "-1", "9Ei", "1e999", "NaN", "1\n", "٣"])
def test_what_is_no_quantity_is_refused(text):
    with pytest.raises(ValueError, match="quantity"):
        amount("memory", text)


@given(st.integers(0, 999), st.integers(0, 999), st.integers(0, 999_999))
def test_a_duration_is_the_sum_of_its_parts(hours, minutes, milliseconds):
    assert seconds(f"{hours}h{minutes}m{milliseconds / 1000:.3f}s") == pytest.approx(
        3600 * hours + 60 * minutes + milliseconds / 1000
    )


@given(st.text("0123456789.eEhmsKi+-=!(), an", max_size=12))
def test_any_text_is_read_or_refused_and_never_crashes(text):
    with suppress(ValueError):
        assert amount("cpu", text) >= 0
    with suppress(ValueError):
        assert seconds(text) >= 0
    with suppress(ValueError):
        assert selectors.matches(selectors.parse(text), {"a": "1"}) in (True, False)


@given(
    st.lists(st.tuples(words, st.integers(0, 5), st.lists(words, min_size=1, max_size=3)), max_size=3),
    st.dictionaries(words, words),
    st.sampled_from(["", " "]),
)
def test_a_selector_means_what_it_says(clauses, labels, gap):
    def forms(key, values):
        value, listed = labels.get(key), f"({f',{gap}'.join(values)})"
        yield from ((f"{key}{gap}={gap}{values[0]}", value == values[0]), (f"{key}!={values[0]}", value != values[0]))
        yield from ((f"{key} in{gap}{listed}", value in values), (f"{key} notin {listed}", value not in values))
        yield from ((key, key in labels), (f"!{key}", key not in labels))

    chosen = [list(forms(key, values))[form] for key, form, values in clauses]
    selector = selectors.parse(f"{gap},{gap}".join(text for text, _ in chosen))
    assert selectors.matches(selector, labels) == all(holds for _, holds in chosen)


@pytest.mark.parametrize("text", ["a=b,", "a in b", "a in (b", "a b", "a=b c", "=b", "a>x", "pool: general"])
def test_what_is_no_selector_is_refused(text):
    with pytest.raises(ValueError, match=r"selector clause|cannot take"):
        selectors.parse(text)


@given(st.lists(st.text(max_size=8), max_size=6), st.lists(st.integers(0, 300), max_size=8), st.integers(0, 20))
def test_a_watch_yields_its_whole_lines_however_they_are_cut(names, cuts, partial):
    lines = [
        json.dumps({"type": "ADDED", "object": {"name": name}}, ensure_ascii=False).encode() + b"\n" for name in names
    ]
    stream = b"".join(lines) + b'{"type": "ADDED", "object"'[:partial]

    async def chunks():
        for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
            yield stream[start:end]

    async def read():
        return [json.loads(bytes(event.object))["name"] async for event in events(chunks())]

    assert asyncio.run(read()) == names


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["ADDED", "DELETED", "BOOKMARK", "LIST"]),
            st.sampled_from("abc"),
            st.sampled_from("xy"),
            st.sampled_from(["1", "2", "?"]),
        )
    )
)
def test_after_any_events_the_cache_equals_a_fresh_list(changes):
    def listed():
        store = PodStore(KINDS["Pod"])
        store.replace(dict(map(store.kind.read, stored.values())), "")
        return store

    def view(store):
        owned = {owner: sorted(pod.uid for pod in store.owned_by(owner)) for owner in "xy"}
        return owned, {key: (pod.uid, pod.template.asks, pod.unreadable) for key, pod in store.records.items()}

    stored, cache = {}, PodStore(KINDS["Pod"])
    for version, (kind, name, owner, cpu) in enumerate(changes):
        metadata = {
            "name": name,
            "namespace": "n",
            "uid": f"u{version}",
            "resourceVersion": str(version),
            "ownerReferences": [{"uid": owner}],
        }
        raw = json.dumps(
            {"metadata": metadata, "spec": {"containers": [{"resources": {"requests": {"cpu": cpu}}}]}}
        ).encode()
        if kind in ("ADDED", "LIST"):
            stored[name] = raw
        elif kind == "DELETED":
            stored.pop(name, None)
        if kind == "LIST":  # the change fell in a gap
            cache.replace(listed().records, str(version))
        else:
            cache.apply(Event(kind, msgspec.Raw(raw)))
        assert (view(cache), cache.version) == (view(listed()), str(version))
