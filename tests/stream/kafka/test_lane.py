"""The commit order, with a scripted job and sender."""

import asyncio
from types import SimpleNamespace

import pytest

from cellprint.errors import StateError
from cellprint_stream.kafka.reader import Bounds
from cellprint_stream.kafka.worker.lane import ComputeThread, Lane


class Script:
    """Plays both the job and the sender, and notes what is asked of it."""

    offset, blocked, drained = 0, False, True

    def __init__(self, failing=None):
        self.calls, self.failing = [], failing
        self.lane = Lane(("topic", 0), self, Bounds(0, 9), ComputeThread(), self)

    def note(self, call):
        self.calls.append(call)
        if call == self.failing:
            self.failing = None
            raise StateError(call)

    def step(self, records, lag):
        self.note("step")
        return ["parcel"], False

    def checkpoint(self, offset):
        self.note(f"snapshot at {offset}")
        return lambda: self.note("store")

    async def send(self, parcels):
        self.note("send")

    async def flush(self):
        self.note("flush")

    def work(self, next_offset):
        asyncio.run(self.lane.work(SimpleNamespace(next_offset=next_offset)))

    def save(self):
        return asyncio.run(self.lane.checkpoint())


def test_checkpoint_is_stored_only_after_its_output_is_acknowledged_and_not_again_without_news():
    script = Script()
    script.work(5)
    assert script.save() and script.save()
    assert script.calls == ["step", "send", "snapshot at 5", "flush", "store"]


def test_nothing_is_stored_if_the_output_was_refused():
    script = Script(failing="flush")
    script.work(5)
    with pytest.raises(StateError):
        script.save()
    assert "store" not in script.calls


def test_job_that_holds_records_it_has_not_fed_is_not_checkpointed():
    script = Script()
    script.work(5)
    script.drained = False
    assert not script.save() and script.calls == ["step", "send"]


@pytest.mark.parametrize("failing", ["step", "send"])
def test_after_a_failure_nothing_more_is_sent_or_stored(failing):
    script = Script(failing)
    with pytest.raises(StateError):
        script.work(5)
    script.work(9)
    assert not script.save() and script.calls[-1] == failing and script.calls.count("step") == 1
