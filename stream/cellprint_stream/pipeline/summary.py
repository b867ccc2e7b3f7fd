"""What a run did, for `summary.json` and the terminal. It holds exact counts, so it is for the operator, and no ids."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from cellprint.feed.events import AHEAD_OF_CLOCK, FORGOTTEN, LATE
from cellprint.publishing.grid import Grid
from cellprint.publishing.noise import Release
from cellprint.settings import Settings
from cellprint.times import format_duration, format_instant
from cellprint.tracking.matches import MatchBatch
from cellprint.tracking.tally import END, HORIZONS, MARKS, Accuracy, Tally

VERSION = 1
NOT_RUN = "not_run"
"""The reason given for the usable rows of an input that was refused."""
NO_GRID = "there is no map: give a cell plan with --cells, or an area with --area"
_SET_ASIDE = {
    LATE: "their times are long before everyone else's",
    AHEAD_OF_CLOCK: "their times are long after everyone else's, or more than --max-waiting events shared one moment",
    FORGOTTEN: "their devices were erased with `cellprint forget`",
}


@dataclass
class Summary:
    """Grows as the run goes. `unreadable` rows never became events; `tally` accounts for the rest.

    `scorable` events have a pseudonym, or get one under `--rotate`. `overlapping` ones fall in the time that the
    supplied profiles were built from.
    """

    settings: Settings
    grid: Grid | None
    read: int
    unreadable: dict[str, int]
    reading_notes: list[str]
    tally: Tally = field(default_factory=Tally)
    scorable: int = 0
    overlapping: int = 0
    records: int = 0
    ranked: int = 0
    windows: int = 0
    withheld: int = 0
    error95: int | None = None
    failure: str | None = None

    def saw_matches(self, batch: MatchBatch) -> None:
        """Count match records, and those that name candidates."""
        self.records += len(batch)
        self.ranked += int((batch.candidate[:, :1] >= 0).sum())

    def saw_release(self, release: Release) -> None:
        """Count a published window."""
        self.windows += 1
        self.error95 = release.error95

    @property
    def accepted(self) -> int:
        """The events that the pipeline used."""
        return self.tally.events.get("accepted", 0)

    @property
    def rejected(self) -> dict[str, int]:
        """All other rows, by reason, the commonest first."""
        return dict((Counter(self.unreadable) + Counter(self.tally.rejected)).most_common())

    @property
    def no_counts(self) -> str | None:
        """Why no window was published, if none was."""
        return None if self.windows else NO_GRID if self.grid is None else "no window was closed"

    def judge(self, first_s: int) -> None:
        """Set `failure` if the finished run, whose feed began at `first_s`, did not do its job."""
        refused = Counter({reason: count for reason, count in self.tally.rejected.items() if reason != FORGOTTEN})
        unusable = refused.total() + sum(self.unreadable.values()) - self.unreadable.get("ignored_cell", 0)
        if refused and 2 * unusable > self.read:
            reason, count = refused.most_common(1)[0]
            self.failure = f"only {self.accepted:,} of {self.read:,} rows could be used. {_set_aside(reason, count)}"
        elif self.withheld:
            self.failure = (
                f"the stored releases of {self.withheld:,} windows are damaged or missing, and their noise is never "
                "drawn again: restore the state from a backup, or use a new --state, which spends epsilon again"
            )
        elif self.tally.events.get("before_gallery") and not self.records:
            self.failure = f"no trace could be scored: {self._why_unscored(first_s)}"

    def notes(self) -> list[str]:
        """Say what the figures leave out, and what may make them mislead."""
        events, on_map = self.tally.events, self.grid is not None
        pseudonym_only, unplaced, early = (
            events.get(name, 0) for name in ("pseudonym_only", "unplaced", "before_gallery")
        )
        notes = {
            f"There are no public counts, because {NO_GRID}.": not on_map,
            f"{pseudonym_only:,} events have a pseudonym but no device, and are left out of the public counts.": (
                on_map and pseudonym_only
            ),
            f"{unplaced:,} events are in cells that are not on the map, and are not counted there.": on_map
            and unplaced,
            "Nothing was scored, because no event has a pseudonym. To score devices under pseudonyms that change, "
            "add --rotate, such as --rotate 1d.": self.accepted and not self.scorable,
            f"{early:,} events came before there were any profiles, and were not scored.": early and self.records,
            "No trace has candidates: nothing in them tells the profiles apart. Check that traces and profiles name "
            "cells in the same way.": self.records and not self.ranked,
            f"{self.overlapping:,} scored events fall in the time that --profiles was built from. If they are the same "
            "events, accuracy is overstated: build the profiles from an earlier period.": self.overlapping,
        }
        set_aside = [_set_aside(reason, count) for reason, count in self.tally.rejected.items() if count]
        return [*self.reading_notes, *set_aside, *(note for note, applies in notes.items() if applies)]

    def as_json(self) -> dict[str, Any]:
        """Return the content of `summary.json`."""
        accuracy = {mark: _accuracy(self.tally.accuracy.get(mark, Accuracy())) for mark in (*MARKS, END)}
        accuracy[END]["median_length_s"] = self.tally.median_length_s
        return {
            "version": VERSION,
            "failure": self.failure,
            "events": {"read": self.read, "accepted": self.accepted, "rejected": self.rejected},
            "accuracy": {horizon: accuracy[horizon] for horizon in HORIZONS},
            "curve": {mark: accuracy[mark] for mark in MARKS if mark in self.tally.accuracy},
            "matches": {"records": self.records, "events_before_profiles": self.tally.events.get("before_gallery", 0)},
            "counts": {
                "windows": self.windows,
                "hexagons": 0 if self.grid is None else len(self.grid),
                "epsilon": self.settings.epsilon,
                "error95": self.error95,
                "pseudonym_only_events": self.tally.events.get("pseudonym_only", 0),
                "unplaced_events": 0 if self.grid is None else self.tally.events.get("unplaced", 0),
                "why_none": self.no_counts,
            },
            "notes": self.notes(),
            "settings": vars(self.settings),
        }

    def _why_unscored(self, first_s: int) -> str:
        if self.tally.events.get("pseudonym_only", 0) == self.accepted:
            return "no event has a device to build profiles from. Supply some with --profiles"
        epochs, length_s = self.settings.epochs, self.settings.epoch_s
        return (
            "traces are scored against the profiles of an earlier epoch, and none had any. The first epoch (--epoch "
            f"{format_duration(length_s) if length_s else 'month'}) runs until "
            f"{format_instant(epochs.start_of(epochs.at(first_s) + 1))}. Use a shorter --epoch, such as 7d or 1d, "
            "or supply --profiles"
        )


def _set_aside(reason: str, count: int) -> str:
    return f"{count:,} events set aside as {reason}" + (f": {_SET_ASIDE[reason]}" if reason in _SET_ASIDE else "")


def _accuracy(tallied: Accuracy) -> dict[str, float | None]:
    traces = tallied.traces
    return {
        "traces": traces,
        "top1": tallied.top1 / traces if traces else None,
        "topk": tallied.topk / traces if traces else None,
        "chance": tallied.chance if traces else None,
        "no_evidence": tallied.no_evidence,
        "no_profile": tallied.no_profile,
        "unlabelled": tallied.unlabelled,
    }
