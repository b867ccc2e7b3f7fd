"""What a state store was built with. Anything that would change its results is refused."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import pyarrow as pa

from cellprint.publishing.grid import Grid
from cellprint.settings import Settings
from cellprint.times import format_duration, format_instant
from cellprint_stream.state.bundle import read_bundle, write_bundle

_LIMITS = ("max_waiting", "max_traces", "max_cells")
_COUNTING = ("window_s", "stay_s", "epsilon", "lateness_s")


@dataclass(frozen=True)
class Manifest:
    """`source` is a fingerprint of `run`'s input, or None for a worker; `profiles` is the id of `--profiles`."""

    id: str
    settings: Settings
    grid: Grid | None
    partitions: int
    source: str | None
    profiles: str | None
    keep_profiles_s: int | None

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a stored manifest."""
        stored = read_bundle(path, "manifest")
        grid = stored["grid"]
        if grid is not None:
            placed = dict(zip(grid["cells"].to_pylist(), grid["placed"].to_pylist(), strict=True))
            grid = Grid(grid["resolution"], tuple(grid["hexagons"].to_pylist()), placed)
        stored.update(settings=Settings(**stored["settings"]), grid=grid)
        return cls(**stored)

    def write(self, path: Path, *, once: bool) -> None:
        """Store the manifest."""
        stored = vars(self) | {"settings": asdict(self.settings)}
        if (grid := self.grid) is not None:
            texts = {"hexagons": grid.hexagons, "cells": grid.placed.keys(), "placed": grid.placed.values()}
            columns = {name: pa.array(list(values), pa.string()) for name, values in texts.items()}
            stored["grid"] = {"resolution": grid.resolution, **columns}
        write_bundle(path, "manifest", stored, once=once)

    def input_changes(self, wanted: Self) -> list[str]:
        """Describe a difference in where the events come from."""
        if self.source == wanted.source:
            return []
        if self.source is None or wanted.source is None:
            return ["input from Kafka" if self.source is None else "input from files"]
        return ["other input"]

    def counting_changes(self, wanted: Self) -> list[str]:
        """Describe the differences that would change the public counts."""
        changes = [self._setting_change(wanted, name) for name in _COUNTING]
        return [change for change in (self._grid_change(wanted), *changes) if change]

    def scoring_changes(self, wanted: Self) -> list[str]:
        """Describe the other differences that matter. A worker may leave out the `--profiles` that it began with."""
        changes = [
            self._setting_change(wanted, name) for name in vars(self.settings) if name not in _COUNTING + _LIMITS
        ]
        changes.append(_change("keep_profiles_s", self.keep_profiles_s, wanted.keep_profiles_s))
        if self.partitions != wanted.partitions:
            changes.append(f"a partition count of {self.partitions} (now {wanted.partitions})")
        if self.profiles != wanted.profiles and (wanted.profiles or wanted.source):
            changes.append("other --profiles" if self.profiles else "no --profiles")
        return [change for change in changes if change]

    def _setting_change(self, wanted: Self, name: str) -> str:
        return _change(name, getattr(self.settings, name), getattr(wanted.settings, name))

    def _grid_change(self, wanted: Self) -> str:
        if self.grid == wanted.grid:
            return ""
        if self.grid is None:
            return "no grid (neither --cells nor --area)"
        return (
            f"another grid (--cells, --area and --hex-resolution {self.grid.resolution} gave "
            f"{len(self.grid):,} hexagons and placed {len(self.grid.placed):,} cells)"
        )


def _change(name: str, stored: object, wanted: object) -> str:
    if stored == wanted:
        return ""
    return f"--{name.removesuffix('_s').replace('_', '-')} {_shown(name, stored)} (now {_shown(name, wanted)})"


def _shown(name: str, value: object) -> str:
    if value is None:
        return {"epoch_s": "month", "start_s": "unset", "keep_profiles_s": "forever"}.get(name, "never")
    if isinstance(value, int) and name.endswith("_s"):
        return format_instant(value) if name == "start_s" else format_duration(value)
    return str(value)
