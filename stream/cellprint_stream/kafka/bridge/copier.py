"""The bridge's loop. It only ever reads from the source: no group, no commit, no topic is made there.

Each round writes events, rejects and the bridge's position to our cluster in one transaction. So a restart neither
repeats nor loses a record, and a second bridge for the same topic fences the first off.
"""

import asyncio
import math
import signal
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
import numpy as np
import pyarrow as pa

from cellprint.errors import InputError
from cellprint_stream.codec.events import EventDecoder, Unusable, encode_rejected
from cellprint_stream.codec.rows import REASON_OF, REASONS, USABLE
from cellprint_stream.kafka.bridge.merge import Position, Source, take_due, wanted
from cellprint_stream.kafka.connection import BRIDGE, EVENTS, PATIENCE_S, REJECTED, Connection
from cellprint_stream.kafka.feeder import event_parcels
from cellprint_stream.kafka.logs import Notices, log
from cellprint_stream.kafka.reader import Fetched, Reader
from cellprint_stream.kafka.sender import Parcel, Sender
from cellprint_stream.kafka.topics import Topic
from cellprint_stream.kafka.worker.clocks import IdleTimer
from cellprint_stream.state.bundle import require_version

VERSION = 1
_LINGER_MS = 250
_LAST_ROUND_S = 3


@dataclass(frozen=True)
class _Version:
    version: int


@dataclass(frozen=True)
class _Stored(_Version):
    positions: dict[int, Position]


@dataclass
class Bridge:
    """Copies `topic` at `source` into our input. With `once`, it stops at the topic's end."""

    source: Connection
    topic: Topic
    connection: Connection
    topics: Mapping[str, Topic]
    decoder: EventDecoder
    compression: str
    idle_timeout_s: int
    once: bool
    from_end: bool
    copied: int = 0
    rejected: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._key = f"{self.topic.name}.{self.topic.id}"
        self._sources: dict[int, Source] = {}
        self._ends: dict[int, int] = {}
        # A timer calls a partition idle after half its timeout.
        self._timers: defaultdict[int, IdleTimer] = defaultdict(lambda: IdleTimer(2 * self.idle_timeout_s))
        self._notices = Notices()
        self._proven = self._stopping = False

    async def run(self) -> None:
        """Copy until the end or a signal. A round gets a moment to finish, as an open transaction stalls workers."""
        copying, loop = asyncio.create_task(self._copy()), asyncio.get_running_loop()

        def stop() -> None:
            self._stopping = True
            loop.call_later(_LAST_ROUND_S, copying.cancel)

        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, stop)
        with suppress(asyncio.CancelledError):
            await copying

    async def _copy(self) -> None:
        patience_s = PATIENCE_S if self.once else math.inf
        sender = Sender(self.connection, patience_s, self.connection.name(f"{BRIDGE}.{self._key}"))
        # Starting the sender aborts what an earlier bridge left open, so it comes before the position is read.
        async with sender, Reader(self.source, [self.topic.name], patience_s) as reader:
            stored = await self._stored_positions()
            self._sources, self._proven = {number: Source(at) for number, at in stored.items()}, bool(stored)
            await self._add_partitions(reader, at_end=self.from_end and not stored)
            log.info("%s %s", "resuming the copy of" if stored else "copying", self.topic.name)
            while not self._stopping and not (self.once and all(source.idle for source in self._sources.values())):
                await self._copy_round(reader, sender)

    async def _stored_positions(self) -> dict[int, Position]:
        name, latest = self.topics[BRIDGE].name, None
        async with Reader(self.connection, [name], PATIENCE_S) as reader:
            async for records in reader.read(await reader.bounds([(name, 0)], committed=False)):
                values = dict(zip(records.keys.to_pylist(), records.values.to_pylist(), strict=True))
                latest = values.get(self._key.encode(), latest)
        if latest is None:
            return {}
        require_version(msgspec.json.decode(latest, type=_Version).version, VERSION, f"the position in {name}")
        return msgspec.json.decode(latest, type=_Stored).positions

    async def _add_partitions(self, reader: Reader, at_end: bool = False) -> None:
        name = self.topic.name
        numbers = reader.partitions(name) | set(range(self.topic.partitions))
        for (_, number), bounds in (await reader.bounds((name, it) for it in numbers - self._ends.keys())).items():
            self._sources.setdefault(number, Source(Position(bounds.end if at_end else bounds.first)))
            self._ends[number] = bounds.end

    async def _copy_round(self, reader: Reader, sender: Sender) -> None:
        await self._add_partitions(reader)
        offsets = {(self.topic.name, number): offset for number, offset in wanted(self._sources).items()}
        behind = self.once or any(not self._sources[number].at_end for _, number in offsets)
        answers = await reader.fetch(offsets, 0 if behind else _LINGER_MS)
        rejects = [reject for fetched in answers for reject in self._take_in(fetched)]
        read = sum(len(fetched.records) for fetched in answers)
        if read and not self._proven:
            self._require_mostly_usable(read, Counter(item.reason for _, item in rejects))
        events = take_due(self._sources)
        if read or len(events):
            async with sender.transaction():
                parcels = event_parcels(events, self.topics[EVENTS], self.compression) if len(events) else []
                await sender.send([*parcels, self._rejects_parcel(rejects), self._position_parcel()])
            self.copied += len(events)
            self.rejected.update(item.reason for _, item in rejects)

    def _take_in(self, fetched: Fetched) -> list[tuple[str, Unusable]]:
        """Hand a fetch's events to their source, and return its new unusable records with keys that place them."""
        number, records = fetched.place[1], fetched.records
        source, timer, rejects = self._sources[number], self._timers[number], []
        if len(records):
            checked = self.decoder.check(records.values, records.stamps_ms)
            usable = checked.faults == USABLE
            for row in np.flatnonzero(~usable & source.uncopied(records.offsets)).tolist():
                item = Unusable(REASON_OF[checked.faults[row]], records.keys[row].as_py(), records.values[row].as_py())
                rejects.append((f'["{self.topic.name}",{number},{records.offsets[row]}]', item))
            source.add(checked.events, records.offsets[usable], records.next_offset)
            timer.saw_move()
        source.offset = records.next_offset
        source.at_end = records.next_offset >= (self._ends[number] if self.once else fetched.end)
        if source.at_end:
            timer.saw_end(time.monotonic())
        source.idle = source.at_end and (self.once or timer.idle)
        return rejects

    def _require_mostly_usable(self, read: int, reasons: Counter[str]) -> None:
        """Stop before a wrong mapping has moved the position past the whole topic."""
        del reasons["ignored_cell"]
        if 2 * reasons.total() > read:
            reason, count = reasons.most_common(1)[0]
            raise InputError(
                f"nothing was copied, as {count:,} of the first {read:,} records of {self.topic.name} are {reason}: "
                f"{REASONS[reason]}"
            )
        self._proven = True

    def _rejects_parcel(self, rejects: list[tuple[str, Unusable]]) -> Parcel:
        name = self.topics[REJECTED].name
        for reason in {item.reason for _, item in rejects}:
            self._notices.warn(f"setting records aside as {reason}: see the topic {name}")
        keys = pa.array([key for key, _ in rejects], pa.string())
        values = pa.array([encode_rejected(item)[0] for _, item in rejects], pa.binary())
        return Parcel.of(name, 0, keys, values, self.compression)

    def _position_parcel(self) -> Parcel:
        stored = _Stored(VERSION, {number: source.position for number, source in self._sources.items()})
        return Parcel.few(self.topics[BRIDGE].name, 0, self._key.encode(), [msgspec.json.encode(stored)])
