"""Columns of any type as text or as numbers. Files, tables and topics all come through here."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cellprint.arrays import Bools, Floats, Texts, text_buffers

NO_TEXT = pa.scalar(None, pa.string())
_EMPTY = pa.scalar("")
_NUMBER = r"^[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]{1,3})?$"


def as_texts(column: pa.Array) -> Texts:
    """Return the values as trimmed text, with null for the empty ones. Bytes become hexadecimal, and 7.0 is `7`.

    >>> as_texts(pa.array([" 007", ""])).to_pylist(), as_texts(pa.array([262011234567890.0])).to_pylist()
    (['007', None], ['262011234567890'])
    """
    if column.null_count == len(column):
        return pa.nulls(len(column), pa.string())
    if pa.types.is_binary(column.type):
        return _spelled(column, lambda value: value.hex() or None)
    if pa.types.is_floating(column.type):
        return _spelled(column, partial(float_text, exact=2**53 if pa.types.is_float64(column.type) else 2**24))
    texts = column if pa.types.is_string(column.type) else column.cast(pa.string())
    offsets, data = text_buffers(texts)
    # As a signed byte, whatever may start a space is at most the ASCII one.
    if (
        data.view(np.int8).min(initial=127) > ord(" ")
        and np.count_nonzero(offsets[1:] == offsets[:-1]) == texts.null_count == 0
    ):
        return texts
    texts = pc.utf8_trim_whitespace(texts)
    empty = pc.equal(texts, _EMPTY)
    return pc.if_else(empty, NO_TEXT, texts) if empty.true_count else texts


def as_numbers(column: pa.Array) -> Floats:
    """Return the values as numbers, with NaN for the rest. A comma is a decimal mark.

    >>> as_numbers(pa.array(["52,5", "north", None])).tolist()
    [52.5, nan, nan]
    """
    if pa.types.is_float64(column.type):
        return np.asarray(column)
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        column = as_texts(column)
        if not pc.all(pc.ascii_is_decimal(column), min_count=0).as_py():
            if not pc.all(pc.string_is_ascii(column)).as_py():
                column = pc.replace_substring(pc.utf8_normalize(column, "NFKC"), "\N{MINUS SIGN}", "-")
            numeric = pc.if_else(pc.match_substring_regex(column, _NUMBER), column, NO_TEXT)
            column = pc.replace_substring(numeric, ",", ".")
    numbers: Floats = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return numbers


def joined(parts: list[pa.Array], separator: str) -> Texts:
    """Join columns as text. A row that lacks one of its parts is null."""
    texts = [as_texts(part) for part in parts]
    return texts[0] if len(texts) == 1 else pc.binary_join_element_wise(*texts, separator)


def is_true(flags: pa.Array) -> Bools:
    """Return a mask in which null is false."""
    mask: Bools = (flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False)
    return mask


def concatenated(*parts: Texts | str) -> Texts:
    """Join columns and plain texts, row by row."""
    return pc.binary_join_element_wise(*parts, "")


def _spelled(column: pa.Array, spell: Callable[[Any], str | None]) -> Texts:
    distinct = column.dictionary_encode()
    return pa.array(list(map(spell, distinct.dictionary.to_pylist())), pa.string()).take(distinct.indices)


def float_text(value: float, exact: int = 2**53) -> str | None:
    """Write a float that stands for an id. From `exact` up it has lost digits, which scientific notation shows."""
    if np.isnan(value):
        return None
    return f"{value:E}" if abs(value) >= exact else str(int(value)) if value.is_integer() else str(value)
