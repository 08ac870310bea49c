import json

import msgspec
import pytest

from descheduler_operator.cluster import nesting


class Shape(msgspec.Struct):
    before: str
    after: list[dict[str, int]]


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"}\\"]":', "}")])
def test_the_fields_around_a_deep_one_are_read_whole(opening, closing):
    words = "[{" * 100 + '\\"\\'
    raw = f'{{"before": {json.dumps(words)}, "deep": {opening * 20_000}1{closing * 20_000}, "after": [{{"a": 1}}]}}'
    assert nesting.decode(raw.encode(), Shape) == Shape(words, [{"a": 1}])


def test_one_that_never_closes_is_malformed():
    with pytest.raises(msgspec.DecodeError):
        nesting.decode(b"[" * 20_000, list)
