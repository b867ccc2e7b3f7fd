"""Match records as JSON. One compiled loop writes the bytes, because a feed yields millions of records an hour."""

import json

import numpy as np
import pyarrow as pa

from cellprint.arrays import Bytes, Floats, Int32s, Int64s, Texts, compiled, text_buffers
from cellprint.times import format_instant
from cellprint.tracking.matches import MatchBatch
from cellprint.tracking.tally import HORIZONS

_HORIZONS = pa.array([*map(json.dumps, HORIZONS), "null"])
_LARGEST_NUMBER = 1e12
_ESCAPED_BYTES = len("\\u0000")
_RECORD_BYTES, _CANDIDATE_BYTES = 256, 96
"""Room for all of a record and of a candidate but the ids and the model's name."""

_HEX, _PSEUDONYM, _AS_OF, _HORIZON, _ELAPSED, _TRANSITIONS, _DEVICE, _SCORE, _PROBABILITY = (
    np.frombuffer(text, np.uint8)
    for text in (
        b"0123456789abcdef", b'{"pseudonym":', b',"as_of":', b',"horizon":', b',"elapsed_s":', b',"transitions":',
        b'{"device":', b',"score":', b',"probability":',
    )
)  # fmt: skip
_QUOTE, _BACKSLASH, _COMMA, _MINUS, _POINT, _ZERO, _SPACE, _U, _OPEN_LIST, _CLOSE_LIST, _CLOSE = b'"\\,-.0 u[]}'


def encode_matches(batch: MatchBatch, end: str = "") -> tuple[Texts, Texts]:
    """Return the records' keys, `[pseudonym, as_of, horizon]` as JSON, and their values, each followed by `end`.

    Scores and probabilities are rounded to six decimals. The same record always has the same text.
    """
    ranked = batch.candidate >= 0
    if not all((np.abs(numbers) < _LARGEST_NUMBER).all(where=ranked) for numbers in (batch.score, batch.probability)):
        raise ValueError("a score or a probability is not a finite number")
    instants, instant = np.unique(batch.as_of_s, return_inverse=True)
    times = text_buffers(pa.array([f'"{format_instant(at_s)}"' for at_s in instants.tolist()], pa.string()))
    middle, tail = _bytes(f',"model":{json.dumps(batch.model)},"candidates":['), _bytes("]}" + end)
    pseudonyms, (device_at, devices) = text_buffers(batch.pseudonym), text_buffers(batch.devices)
    # Room for the worst case costs little: pages that are never written are never allocated.
    key_room = len(batch) * _RECORD_BYTES + len(pseudonyms[1]) * _ESCAPED_BYTES
    chosen = batch.candidate[ranked]
    id_bytes = int((device_at[chosen + 1] - device_at[chosen]).sum(dtype=np.int64))
    room = (
        key_room + len(batch) * (len(middle) + len(tail)) + len(chosen) * _CANDIDATE_BYTES + id_bytes * _ESCAPED_BYTES
    )
    key_at, keys = np.zeros(len(batch) + 1, np.int64), np.empty(key_room, np.uint8)
    value_at, values = np.zeros(len(batch) + 1, np.int64), np.empty(room, np.uint8)
    heads = (*pseudonyms, *times, instant.astype(np.int64), *text_buffers(_HORIZONS), batch.horizon)
    _write_keys(key_at, keys, *heads)
    _write_values(
        value_at, values, *heads, batch.elapsed_s, batch.transitions, middle, device_at, devices,
        batch.candidate, batch.score, batch.probability, tail,
    )  # fmt: skip
    return _texts(key_at, keys), _texts(value_at, values)


def _bytes(text: str) -> Bytes:
    return np.frombuffer(text.encode(), np.uint8)


def _texts(starts: Int64s, data: Bytes) -> Texts:
    return pa.LargeStringArray.from_buffers(len(starts) - 1, pa.py_buffer(starts), pa.py_buffer(data[: starts[-1]]))


@compiled
def _put(out: Bytes, at: int, byte: int) -> int:
    out[np.uint64(at)] = byte
    return at + 1


@compiled
def _copy(out: Bytes, at: int, data: Bytes, start: int, stop: int) -> int:
    for step in range(stop - start):
        out[np.uint64(at + step)] = data[np.uint64(start + step)]
    return at + stop - start


@compiled
def _literal(out: Bytes, at: int, text: Bytes) -> int:
    return _copy(out, at, text, 0, len(text))


@compiled
def _quoted(out: Bytes, at: int, data: Bytes, start: int, stop: int) -> int:
    at = _put(out, at, _QUOTE)
    for position in range(start, stop):
        byte = data[np.uint64(position)]
        if byte < _SPACE:
            for escape in (_BACKSLASH, _U, _ZERO, _ZERO, _ZERO + byte // 16):
                at = _put(out, at, escape)
            byte = _HEX[byte % 16]
        elif byte == _QUOTE or byte == _BACKSLASH:  # noqa: SIM109
            at = _put(out, at, _BACKSLASH)
        at = _put(out, at, byte)
    return _put(out, at, _QUOTE)


@compiled
def _digits(out: Bytes, at: int, number: int, width: int) -> int:
    rest, ten = np.uint64(number), np.uint64(10)
    for place in range(width):
        out[np.uint64(at + width - 1 - place)] = np.uint64(_ZERO) + rest % ten
        rest //= ten
    return at + width


@compiled
def _whole(out: Bytes, at: int, number: int) -> int:
    width, bound = 1, 10
    while width < 19 and number >= bound:
        width, bound = width + 1, bound * 10
    return _digits(out, at, number, width)


@compiled
def _decimal(out: Bytes, at: int, number: float) -> int:
    millionths = round(abs(number) * 1e6)
    if number < 0 and millionths:
        at = _put(out, at, _MINUS)
    at = _put(out, _whole(out, at, millionths // 1_000_000), _POINT)
    stop = _digits(out, at, millionths % 1_000_000, 6)
    while stop > at + 1 and out[np.uint64(stop - 1)] == _ZERO:
        stop -= 1
    return stop


@compiled
def _write_keys(
    starts: Int64s, out: Bytes, name_at: Int32s, names: Bytes, time_at: Int32s, times: Bytes, instant: Int64s,
    horizon_at: Int32s, horizons: Bytes, horizon: Int32s,
) -> None:  # fmt: skip
    for row in range(len(horizon)):
        at = _quoted(out, _put(out, starts[row], _OPEN_LIST), names, name_at[row], name_at[row + 1])
        at = _copy(out, _put(out, at, _COMMA), times, time_at[instant[row]], time_at[instant[row] + 1])
        at = _copy(out, _put(out, at, _COMMA), horizons, horizon_at[horizon[row]], horizon_at[horizon[row] + 1])
        starts[row + 1] = _put(out, at, _CLOSE_LIST)


@compiled
def _write_values(
    starts: Int64s, out: Bytes, name_at: Int32s, names: Bytes, time_at: Int32s, times: Bytes, instant: Int64s,
    horizon_at: Int32s, horizons: Bytes, horizon: Int32s, elapsed_s: Int64s, transitions: Int64s, middle: Bytes,
    device_at: Int32s, devices: Bytes, candidate: Int32s, score: Floats, probability: Floats, tail: Bytes,
) -> None:  # fmt: skip
    for row in range(len(horizon)):
        at = _quoted(out, _literal(out, starts[row], _PSEUDONYM), names, name_at[row], name_at[row + 1])
        at = _copy(out, _literal(out, at, _AS_OF), times, time_at[instant[row]], time_at[instant[row] + 1])
        at = _copy(out, _literal(out, at, _HORIZON), horizons, horizon_at[horizon[row]], horizon_at[horizon[row] + 1])
        at = _whole(out, _literal(out, at, _ELAPSED), elapsed_s[row])
        at = _literal(out, _whole(out, _literal(out, at, _TRANSITIONS), transitions[row]), middle)
        for rank in range(candidate.shape[1]):
            device = candidate[row, rank]
            if device < 0:
                break
            at = _literal(out, _put(out, at, _COMMA) if rank else at, _DEVICE)
            at = _quoted(out, at, devices, device_at[device], device_at[device + 1])
            at = _decimal(out, _literal(out, at, _SCORE), score[row, rank])
            at = _put(out, _decimal(out, _literal(out, at, _PROBABILITY), probability[row, rank]), _CLOSE)
        starts[row + 1] = _literal(out, at, tail)
