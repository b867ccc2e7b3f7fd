"""The records of the input topic and of the rejected topic."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cellprint.arrays import Int64s, Texts, text_buffers
from cellprint.feed.events import MAX_TS_MS, Advance, Begin, Control, End, EventBatch, Fence, SetAside
from cellprint_stream.codec.layout import FIELDS, Layout
from cellprint_stream.codec.records import RecordReader, Values, as_binary
from cellprint_stream.codec.rows import CODES, REASON_OF, USABLE, Checked, check_rows
from cellprint_stream.codec.times import read_times
from cellprint_stream.codec.values import concatenated, is_true

CONTROL_VERSION = 1
MAX_QUOTED_BYTES = 16 * 1024
"""A rejected record is cut to this length, so that its report always fits a Kafka request."""

_CONTROLS: dict[str, type[Control]] = {"begin": Begin, "advance": Advance, "end": End, "fence": Fence}


@dataclass(frozen=True)
class Unusable:
    """A record that is not an event, with one of the `REASONS` in `codec.rows`."""

    reason: str
    key: bytes | None
    value: bytes | None


class EventDecoder:
    """Turns the values of a partition's records into batches of events.

    >>> events, unusable = EventDecoder().decode([b'{"device": 17, "ts": "2024-06-01T12:00Z", "cell": "A"}', b"?"])
    >>> events.device.to_pylist(), events.ts_ms.tolist(), unusable.reason
    (['17'], [1717243200000], 'malformed')
    """

    def __init__(self, layout: Layout | None = None) -> None:
        self._layout = layout or Layout()
        named = self._layout.sources
        taken = {path[0] for paths in named.values() for path in paths}
        self._reader = RecordReader({**{name: ((name,),) for name in FIELDS if name not in taken}, **named})
        read_times(pa.array([""]), self._layout)  # a bad --time-format stops start-up

    def check(self, values: Values, stamps_ms: Int64s | None = None) -> Checked:
        """Return a row for each record, with its fault. A control record is no event, so it has a fault too.

        A clock time that daylight saving repeats is the first of the two, unless the record's own stamp is near the
        second. Stamps are part of the log, so a replay reads it alike.
        """
        checked = check_rows(*self._reader.read(values), self._layout)
        ts_ms, repeat_ms = checked.rows.ts_ms, checked.times.repeat_ms
        if stamps_ms is not None and repeat_ms.any():
            ts_ms += repeat_ms * (np.abs(stamps_ms - ts_ms - repeat_ms) < repeat_ms // 2)
        return checked

    def decode(
        self, values: Values, keys: Values | None = None, stamps_ms: Int64s | None = None
    ) -> list[EventBatch | Control | Unusable]:
        """Return events and control records in log order. If `keys` are given, each must be its event's subject.

        The events between two control records make one batch, which the unusable records among them follow.
        """
        values = as_binary(values)
        keys = None if keys is None else as_binary(keys)
        checked = self.check(values, stamps_ms)
        if keys is not None:
            checked.faults[_wrongly_keyed(checked, keys)] = CODES["wrong_key"]
        if not checked.faults.any():
            return [checked.rows] if len(values) else []
        return list(_in_order(checked, values, pa.nulls(len(values), pa.binary()) if keys is None else keys))


def _wrongly_keyed(checked: Checked, keys: pa.BinaryArray) -> Int64s:
    subjects = checked.rows.subject
    rows = np.flatnonzero(~is_true(pc.equal(subjects.view(pa.binary()), keys)) & (checked.faults == USABLE))
    if not len(rows):
        return rows
    pairs = zip(keys.take(rows).to_pylist(), subjects.take(rows).to_pylist(), strict=True)
    return rows[[(key or b"").decode(errors="surrogateescape").strip() != subject for key, subject in pairs]]


def _in_order(checked: Checked, values: pa.Array, keys: pa.Array) -> Iterator[EventBatch | Control | Unusable]:
    def usable(start: int, stop: int) -> list[EventBatch]:
        rows = start + np.flatnonzero(checked.faults[start:stop] == USABLE)
        return [checked.rows[rows]] if len(rows) else []

    faulty = np.flatnonzero(checked.faults)
    unusable: list[Unusable] = []
    start = 0
    for row, key, value in zip(
        faulty.tolist(), keys.take(faulty).to_pylist(), values.take(faulty).to_pylist(), strict=True
    ):
        control = _decode_control(value)
        if isinstance(control, Control):
            yield from usable(start, row)
            yield from unusable
            yield control
            unusable, start = [], row + 1
        else:
            unusable.append(Unusable(control or REASON_OF[checked.faults[row]], key, value))
    yield from usable(start, len(values))
    yield from unusable


def encode_control(control: Control) -> bytes:
    """Write a control record.

    >>> encode_control(Advance(1717243200))
    b'{"cellprint":"advance","version":1,"at_s":1717243200}'
    """
    return msgspec.json.encode(
        {"cellprint": type(control).__name__.lower(), "version": CONTROL_VERSION, **asdict(control)}
    )


_Instant = Annotated[int, msgspec.Meta(ge=0, le=MAX_TS_MS // 1000)]


def _decode_control(value: bytes | None) -> Control | Literal["later_version"] | None:
    if not value or len(value) > 256 or b'"cellprint"' not in value:
        return None
    try:
        record: dict[str, Any] = msgspec.json.decode(value, type=dict[str, str | _Instant])
        name, version = record.pop("cellprint"), record.pop("version")
        if isinstance(version, int) and version > CONTROL_VERSION:
            return "later_version"
        return msgspec.convert(record, _CONTROLS[name])
    except (msgspec.DecodeError, UnicodeDecodeError, KeyError):
        return None


def encode_events(batch: EventBatch) -> Texts:
    """Write each event as a JSON object in the plain layout.

    >>> encode_events(EventBatch.of([{"device": "d17", "ts": 1717243200.05, "cell": "A"}])).to_pylist()
    ['{"device":"d17","ts":1717243200.050,"cell":"A"}']
    """
    ids = (_member(name, getattr(batch, name)) for name in ("device", "pseudonym"))
    return concatenated("{", *ids, '"ts":', _seconds(batch.ts_ms), ',"cell":"', escaped(batch.cell), '"}')


def encode_rejected(item: Unusable | SetAside) -> list[bytes]:
    """Write a record of the rejected topic for each record or event, which it quotes as text in `value`."""
    if isinstance(item, Unusable):
        return [rejected_record(item.reason, item.value, key=_quoted(item.key))]
    keys, values = escaped(item.events.subject), escaped(encode_events(item.events))
    records: list[bytes] = (
        concatenated(f'{{"reason":"{item.reason}","key":"', keys, '","value":"', values, '"}')
        .view(pa.binary())
        .to_pylist()
    )
    return records


def rejected_record(reason: str, value: bytes | None, **origin: str | int | None) -> bytes:
    """Write one rejected record, with what tells where it came from."""
    return msgspec.json.encode({"reason": reason, **origin, "value": _quoted(value)})


def escaped(texts: Texts) -> Texts:
    """Return each text as it stands between the quotes of a JSON string."""
    data = text_buffers(texts)[1]
    for code in (ord("\\"), ord('"')):
        if (data == code).any():
            texts = pc.replace_substring(texts, chr(code), "\\" + chr(code))
    for code in np.unique(data[data < 32]).tolist():
        texts = pc.replace_substring(texts, chr(code), f"\\u{code:04x}")
    return texts


def _quoted(value: bytes | None) -> str | None:
    return None if value is None else value[:MAX_QUOTED_BYTES].decode(errors="backslashreplace")


def _member(name: str, texts: Texts) -> Texts | str:
    if texts.null_count == len(texts):
        return ""
    return concatenated(f'"{name}":"', escaped(texts), '",').fill_null("")


def _seconds(ts_ms: Int64s) -> Texts:
    seconds, rest = np.divmod(ts_ms, 1000)
    whole = pa.array(seconds).cast(pa.string())
    if not rest.any():
        return whole
    return concatenated(whole, pa.array(["", *(f".{ms:03}" for ms in range(1, 1000))]).take(rest))
