"""The parsers that we wrote."""

import asyncio
import json
import math
from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from descheduler_operator.cluster import selectors
from descheduler_operator.cluster.quantities import amount, seconds
from descheduler_operator.kube.listing import events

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
