"""What every reader of rows gives, and the reader of whatever DuckDB can query: Parquet files and tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from cellprint.arrays import Bytes, Int64s
from cellprint.errors import InputError
from cellprint_stream.codec.layout import Path, Sources, format_source
from cellprint_stream.codec.rows import MAX_ID_BYTES, Fields
from cellprint_stream.files.columns import Wanted
from cellprint_stream.files.database import BATCH_ROWS, quoted


@dataclass(frozen=True)
class Rows:
    """Some rows of the input called `origin`: their fields, where those came from, and the faults found so far.

    `numbers` count the rows of the input from 1. `texts` are the rows as written, where the reader has them.
    """

    origin: str
    sources: Sources
    fields: Fields
    faults: Bytes
    numbers: Int64s
    texts: Sequence[bytes | None] | None = None


def relation_rows(relation: duckdb.DuckDBPyRelation, origin: str, wanted: Wanted) -> Iterator[Rows]:
    """Read the wanted columns of a typed relation, and no others."""
    types = dict(_leaves(list(zip(relation.columns, relation.types, strict=True))))
    sources = wanted.require(list(types), origin)
    chosen = [(name, path) for name, paths in sources.items() for path in paths]
    for name, path in chosen:
        if types[path].id in ("list", "array", "map", "union", "boolean"):
            raise InputError(f"{origin}: {name} cannot be read from {format_source((path,))}, a {types[path].id}")
    selected = relation.project(", ".join(_selected(name, path, types[path]) for name, path in chosen))
    read = 0
    for batch in selected.to_arrow_reader(BATCH_ROWS):
        numbers = read + 1 + np.arange(len(batch))
        yield Rows(origin, sources, as_fields(batch.columns, sources), np.zeros(len(batch), np.uint8), numbers)
        read += len(batch)


def as_fields(columns: Sequence[pa.Array], sources: Sources) -> Fields:
    """Group columns that were selected in the order of `sources`."""
    remaining = iter(columns)
    return {name: [next(remaining) for _ in paths] for name, paths in sources.items()}


def _leaves(members: Sequence[tuple[str, Any]], above: Path = ()) -> Iterator[tuple[Path, Any]]:
    for name, kind in members:
        if kind.id == "struct":
            yield from _leaves(kind.children, (*above, name))
        else:
            yield (*above, name), kind


def _selected(name: str, path: Path, kind: Any) -> str:
    column = ".".join(map(quoted, path))
    if kind.id in ("integer", "bigint", "float", "double", "date") or kind.id.startswith("timestamp"):
        return column
    # A small file can repeat a huge value without end, so each is cut, though not so far that it becomes usable.
    cut = f"[:{4 * MAX_ID_BYTES}]"
    if kind.id != "blob":
        text = f"({column}::VARCHAR)"
        return f"CASE WHEN strlen({text}) > {4 * MAX_ID_BYTES} THEN {text}{cut} ELSE {text} END"
    if name in ("device", "pseudonym"):
        return column + cut
    return f"coalesce(try(decode({column}{cut})), lower(hex({column}{cut})))"  # some writers store text as bytes
