"""Finds the fields that a reader wants among the columns that a file has."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cellprint.errors import InputError
from cellprint_stream.codec.layout import Path, Sources, format_source, parse_sources

USUAL_NAMES = {
    "device": ("device", "device_id", "msisdn", "user_id", "person_oid", "imsi", "subscriber", "subscriber_id"),
    "pseudonym": ("pseudonym",),
    "ts": ("ts", "timestamp", "datetime", "starttime", "event_time", "date+time", "time"),
    "cell": (
        "mcc+net+area+cell", "cell", "mcc+mnc+lac+ci", "mcc+mnc+lac+cid", "mcc+mnc+lac+cell_id",
        "cell_id", "location_id", "celltower_oid", "cgi",
    ),
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude", "lng", "long"),
}  # fmt: skip
"""What each field is called in common layouts. The first that a file has is used."""


@dataclass(frozen=True)
class Wanted:
    """What a kind of file must hold: for each of `needs`, every field of one of its alternatives.

    `named` are the sources that the user gave with `option`.
    """

    needs: Sequence[Sequence[tuple[str, ...]]]
    named: Sources
    option: str | None

    @property
    def fields(self) -> list[str]:
        """Every field that is looked for."""
        return list(dict.fromkeys(name for need in self.needs for choice in need for name in choice))

    def find(self, columns: Sequence[Path]) -> Sources:
        """Return the sources of the fields that these columns hold."""
        spellings: dict[str, list[Path]] = {}
        for column in columns:
            spellings.setdefault(_plain(column), []).append(column)
        found = {name: _among(paths, spellings) for name, paths in self.named.items() if name in self.fields}
        taken = {_plain(path) for paths in found.values() for path in paths}
        free = {plain: paths for plain, paths in spellings.items() if plain not in taken}
        for name in self.fields:
            if name not in self.named:
                found[name] = next(filter(None, (_among(paths, free) for paths in _USUAL[name])), ())
        return {name: found[name] for name in self.fields if found[name]}

    def lacking(self, found: Sources) -> list[str]:
        """Describe what is needed, or was named, and is not among the sources found."""
        absent = [
            format_source(paths)
            for name, paths in self.named.items()
            if paths and name in self.fields and name not in found
        ]
        unmet = [need for need in self.needs if not any(set(choice) <= set(found) for choice in need)]
        return absent or [" or ".join(" and ".join(choice) for choice in need) for need in unmet]

    def require(self, columns: Sequence[Path], where: str) -> Sources:
        """Return the sources of the fields, or say what `where` lacks."""
        found = self.find(columns)
        if lacking := self.lacking(found):
            advice = f"; name them with {self.option} FIELD=COLUMN,..." if self.option else ""
            raise InputError(f"{where} has no column for {'; '.join(lacking)}. {_listed(columns)}{advice}")
        for path in (path for paths in found.values() for path in paths):
            if columns.count(path) > 1:
                raise InputError(f"{where} has two columns named {format_source((path,))}: remove or rename one")
        return found


_USUAL = {name: [parse_sources({name: usual})[name] for usual in names] for name, names in USUAL_NAMES.items()}


def _plain(path: Path) -> str:
    """Case, spaces, hyphens and underscores do not tell columns apart."""
    return ".".join(re.sub(r"[\s_\-#'\"\ufeff\u200b]", "", name).casefold() or name for name in path)


def _among(paths: tuple[Path, ...], spellings: Mapping[str, list[Path]]) -> tuple[Path, ...]:
    choices = [spellings.get(_plain(path), []) for path in paths]
    if not all(choices):
        return ()
    return tuple(path if path in choice else choice[0] for path, choice in zip(paths, choices, strict=True))


def _listed(columns: Sequence[Path]) -> str:
    """List the columns, unless they may be a row of data, whose ids must not reach a message."""
    names = [".".join(column) for column in columns if any(column)]
    if not names or not all(re.fullmatch(r"\D{1,40}(\d{1,2}\D{0,20})?", name) and name.isprintable() for name in names):
        return "It does not start with a row of column names, in the text encoding that --encoding gives"
    return f"Its columns are {', '.join(names[:40])}{', ...' if len(names) > 40 else ''}"
