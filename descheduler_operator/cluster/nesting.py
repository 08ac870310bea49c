"""Decodes JSON however deep it is nested.

Anyone who can edit an object can nest its managedFields thousands deep. That is past Python's recursion limit, even
for a decoder that only skips the field.
"""

import re
from typing import TypeVar

import msgspec

_DEEPEST = 64  # the fields that we read lie less than 20 deep, in a list too
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[][{}]', re.DOTALL)
Shape = TypeVar("Shape")


def decode(raw: bytes | msgspec.Raw, shape: type[Shape]) -> Shape:
    try:
        return msgspec.json.decode(raw, type=shape)
    except RecursionError:
        return msgspec.json.decode(without_the_depths(bytes(raw)), type=shape)


def without_the_depths(raw: bytes) -> bytes:
    """Whatever lies too deep becomes null."""
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(raw):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == _DEEPEST + 1:
                kept += [raw[start : token.start()], b"null"]
                start = len(raw)  # should it never close
        elif token[0] in (b"]", b"}"):
            if depth == _DEEPEST + 1:
                start = token.end()
            depth -= 1
    return b"".join([*kept, raw[start:]])
