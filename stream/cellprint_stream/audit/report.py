"""An audit's result as summary.json, report.html and a table."""

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2
import pyarrow as pa

from cellprint.audit.finding import in_words, percent
from cellprint.audit.study import Audit
from cellprint.times import format_duration, format_instant
from cellprint_stream.state.disk import writing
from cellprint_stream.web.assets import inline_assets

VERSION = 1
_PAGE = Path(__file__).parent / "page"
_COUNTS = ("traces", "devices", "no_evidence", "no_profile")


@dataclass(frozen=True)
class Report:
    """`result` holds every figure as typed records. Of the rows `read`, those `rejected` are counted by reason.

    `notes` say how the input was read. They may name files, so they are kept out of the summary and the page.
    """

    result: Audit = field(repr=False)
    read: int
    rejected: dict[str, int]
    notes: list[str]

    def __str__(self) -> str:
        finding = self.result.finding
        return "\n".join([finding.headline, *finding.details, finding.caution])

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        result = asdict(self.result)
        events = {"read": self.read, "accepted": result.pop("events"), "rejected": self.rejected}
        events |= {name: result.pop(name) for name in ("unlabelled", "outside")}
        result["settings"] = self._settings()
        for split in result["splits"]:
            for period in (split["earlier"], split["later"]):
                period |= {"from": format_instant(period.pop("from_s")), "until": format_instant(period.pop("until_s"))}
        accuracy = result["splits"][-1]["accuracy"][self.result.settings.model]
        summary = {"version": VERSION, "finding": result.pop("finding"), "events": events, "accuracy": accuracy}
        plain: dict[str, Any] = json.loads(json.dumps(summary | result, allow_nan=False))
        return plain

    def table(self) -> pa.Table:
        """Return a row of accuracy for each split, model and horizon."""
        return pa.Table.from_pylist(
            [
                {"split": split["later"]["from"], "model": model, "horizon": horizon}
                | {name: linking[name] for name in (*_COUNTS, "chance", "top1", "topk")}
                | dict(zip(("top1_low", "top1_high"), linking["top1_interval"] or (None, None), strict=True))
                | dict(zip(("topk_low", "topk_high"), linking["topk_interval"] or (None, None), strict=True))
                for split in self.summary["splits"]
                for model, horizons in split["accuracy"].items()
                for horizon, linking in horizons.items()
            ]
        )

    def html(self) -> str:
        """Return the page, which needs no network and no other file."""
        pages = jinja2.Environment(
            loader=jinja2.FileSystemLoader(_PAGE), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
        )
        pages.filters |= {"words": in_words, "percent": percent, "number": "{:,}".format, "moment": _moment}
        pages.policies["json.dumps_kwargs"] = {"sort_keys": False}
        names = {horizon: in_words(horizon) for split in self.result.splits for horizon in split.accuracy["sequence"]}
        return pages.get_template("report.html").render(
            self.summary, summary=self.summary, names=names, assets=inline_assets()
        )

    def write(self, folder: str | Path) -> None:
        """Write report.html and summary.json, each whole or not at all."""
        texts = {"report.html": self.html(), "summary.json": json.dumps(self.summary, indent=2) + "\n"}
        for name, text in texts.items():
            with writing(Path(folder) / name) as file:
                file.write(text.encode())

    def _settings(self) -> dict[str, Any]:
        settings = self.result.settings
        limits = {"since": settings.since_s, "until": settings.until_s}
        return {
            "split": [format_instant(at_s) for at_s in sorted(set(settings.splits_s))],
            **{name: None if at_s is None else format_instant(at_s) for name, at_s in limits.items()},
            **{name: getattr(settings, name) for name in ("model", "top_k", "target", "sample", "seed")},
            "rotate": [format_duration(seconds) for seconds in settings.rotations_s],
        }


def _moment(instant: str) -> str:
    return instant[:16].replace("T", " ").removesuffix(" 00:00")
