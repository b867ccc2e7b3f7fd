"""Finds the files that paths, folders and globs stand for, and reads each by its format."""

import glob
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import duckdb
import pyarrow as pa

from cellprint.errors import InputError, LimitError
from cellprint_stream.files.columns import Wanted
from cellprint_stream.files.database import MEMORY_LIMIT, Database
from cellprint_stream.files.delimited import delimited_rows
from cellprint_stream.files.jsonlines import json_rows
from cellprint_stream.files.sources import Rows, relation_rows

CSV, JSON, PARQUET = "CSV", "JSON", "Parquet"
_FORMATS = {
    ".csv": CSV, ".tsv": CSV, ".psv": CSV, ".txt": CSV, ".json": JSON, ".jsonl": JSON, ".ndjson": JSON,
    ".parquet": PARQUET, ".parq": PARQUET, ".pq": PARQUET,
}  # fmt: skip
_COMPRESSED = (".gz", ".zst")
_UNREAD = (".xls", ".xlsx", ".ods", ".zip", ".7z", ".tar", ".tgz", ".bz2", ".xz", ".avro", ".orc", ".feather", ".arrow")


def find_files(paths: Iterable[str | Path]) -> list[Path]:
    """Return each file once, in the order given, and by name within a folder or a glob."""
    files: dict[Path, Path] = {}
    for path in paths:
        given = Path(path).expanduser()
        matches = [given] if given.exists() else _by_name(map(Path, glob.glob(str(given), recursive=True)))  # noqa: PTH207
        if not matches:
            raise InputError(f"{path}: no such file or folder")
        found = [file for match in matches for file in (_files_in(match) if match.is_dir() else [match])]
        if not found:
            raise InputError(f"{path} holds no file that ends in one of {', '.join(_FORMATS)}")
        for file in found:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def file_format(file: Path) -> str:
    """Name a file's format from its ending. An unknown ending is CSV."""
    return _FORMATS.get(_ending(file), CSV)


def file_rows(database: Database, file: Path, wanted: Wanted, encoding: str) -> Iterator[Rows]:
    """Read a file. The libraries' own messages quote rows, so none of them is passed on."""
    if _ending(file) in _UNREAD or not file.is_file():
        raise InputError(f"{file} is not a CSV, JSON Lines or Parquet file on disk: unpack it, or save it as one")
    try:
        file.open("rb").close()
        if file_format(file) == PARQUET:
            relation = database.read_parquet(glob.escape(str(file.absolute())))
            yield from relation_rows(relation, str(file), wanted)
        elif file_format(file) == JSON:
            yield from json_rows(file, wanted, encoding)
        else:
            yield from delimited_rows(database, file, wanted, encoding)
    except duckdb.OutOfMemoryException:
        raise LimitError(f"{file} has a row or a row group too large to read in {MEMORY_LIMIT}") from None
    except PermissionError:
        raise InputError(f"{file} cannot be read: permission denied") from None
    except (duckdb.Error, pa.ArrowException, OSError, UnicodeError):
        raise InputError(
            f"{file} cannot be read as {file_format(file)}: it is damaged, cut short, or in another format"
        ) from None


def _ending(file: Path) -> str:
    return (file.with_suffix("") if file.suffix.lower() in _COMPRESSED else file).suffix.lower()


def _files_in(folder: Path) -> list[Path]:
    """Hidden files, and Spark's `_SUCCESS` and `_temporary`, are not data."""
    return _by_name(
        file
        for file in folder.rglob("*")
        if _ending(file) in _FORMATS
        and file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    )


def _by_name(files: Iterable[Path]) -> list[Path]:
    """Sort with `day=2` before `day=10`."""
    return sorted(files, key=lambda file: re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), str(file)))
