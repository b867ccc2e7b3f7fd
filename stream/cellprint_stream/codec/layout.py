"""How a feed spells its events. Importing this loads no numeric library."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from cellprint.errors import SettingsError
from cellprint.settings import require, require_within
from cellprint.times import parse_zone

FIELDS = ("device", "pseudonym", "ts", "cell", "lat", "lon")
ENCODINGS = ("utf-8", "utf-16", "latin-1")
EPOCH_UNITS_MS = {"s": 1000.0, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
SPREADSHEET_DAYS = "excel"
MAX_PATH_DEPTH = 16

Path: TypeAlias = tuple[str, ...]
"""The name of a column, followed by the names of the fields nested in it."""

Sources: TypeAlias = Mapping[str, tuple[Path, ...]]
"""For each field, the columns whose values are joined to make it."""


@dataclass(frozen=True)
class Layout:
    """Each field is a command-line option, and `columns` maps a field of an event to its source.

    A source is a column's name. `a.b` is a nested field, `a+b` joins columns, and an empty source leaves the field
    out. A backslash makes the next character plain.

    >>> Layout(columns={"device": "user.imsi", "cell": "lac+ci"}).sources
    {'device': (('user', 'imsi'),), 'cell': (('lac',), ('ci',))}
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    timezone: str = "UTC"
    time_format: str | None = None
    cell_resolution: int = 8
    ignore_cells: tuple[str, ...] = ()
    encoding: str = ENCODINGS[0]

    def __post_init__(self) -> None:
        parse_zone(self.timezone)
        parse_sources(self.columns)
        require_within("cell-resolution", self.cell_resolution, 0, 15)
        require(self.encoding in ENCODINGS, "encoding", f"one of {', '.join(ENCODINGS)}", repr(self.encoding))
        if self.time_format not in (None, SPREADSHEET_DAYS, *EPOCH_UNITS_MS) and "%" not in str(self.time_format):
            raise SettingsError(
                "--time-format must be a strptime pattern such as '%d/%m/%Y %H:%M:%S', or one of "
                f"{', '.join(EPOCH_UNITS_MS)} and {SPREADSHEET_DAYS}; got {self.time_format!r}"
            )

    @property
    def sources(self) -> Sources:
        """The sources that `columns` names."""
        return parse_sources(self.columns)


def parse_columns(text: str, option: str = "--columns") -> dict[str, str]:
    """Read `field=source,...`.

    >>> parse_columns("device=msisdn, ts=start time")
    {'device': 'msisdn', 'ts': 'start time'}
    """
    columns: dict[str, str] = {}
    for pair in _split(text, ","):
        name, equals, source = (part.strip() for part in pair.partition("="))
        if not equals or name in columns:
            raise SettingsError(f"{option} names each field once, as in cell=cell_id,lat=y,lon=x; got {text!r}")
        columns[name] = source
    return columns


def parse_sources(columns: Mapping[str, str]) -> Sources:
    """Split each source into the paths that it joins."""
    sources = {name: tuple(_path(part) for part in _split(source, "+")) for name, source in columns.items()}
    for name, paths in sources.items():
        if name not in FIELDS:
            raise SettingsError(f"the left of each = is one of {', '.join(FIELDS)}, as in device=msisdn; got {name!r}")
        if not all(0 < len(path) <= MAX_PATH_DEPTH for path in paths) or (name in ("lat", "lon") and len(paths) > 1):
            raise SettingsError(f"{name} must be one column, nested at most {MAX_PATH_DEPTH} deep")
    return sources


def format_source(paths: tuple[Path, ...]) -> str:
    """Write a source as `--columns` takes it."""
    return "+".join(".".join(re.sub(r"([\\.+,])", r"\\\1", name) for name in path) for path in paths)


def _path(text: str) -> Path:
    return tuple(re.sub(r"\\(.)", r"\1", name) for name in _split(text, "."))


def _split(text: str, separator: str) -> list[str]:
    parts = (part.strip() for part in re.findall(rf"(?:\\.|[^{separator}])+", text))
    return [part for part in parts if part]
