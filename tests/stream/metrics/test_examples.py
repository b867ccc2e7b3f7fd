from cellprint.times import DAY_S, HOUR_S
from cellprint_stream.metrics.examples import SILENCE_S, ExampleTraces
from tests.stream.metrics.matches import batch, record


def followed(*batches, count=1):
    traces = ExampleTraces(count)
    for each in batches:
        traces.update(each)
    return traces.examples


def test_youngest_traces_with_candidates_are_picked_whether_right_or_wrong():
    rows = [
        record("old", 900, elapsed_s=900),
        record("blank", 900, elapsed_s=1, candidates=(-1, -1)),
        record("ending", 900, elapsed_s=2, end=True),
        record("wrong", 900, elapsed_s=10, owner=5),
        record("second", 900, elapsed_s=20, owner=7),
        record("unlabelled", 900, elapsed_s=30, owner=-1),
    ]
    shown = [(each.letter, each.readings[0].true_rank) for each in followed(batch(*rows), count=3)]
    assert shown == [("A", 0), ("B", 2), ("C", None)]


def test_a_profile_keeps_its_number_as_ranks_change():
    (example,) = followed(batch(record("p", 100, candidates=(7, 3))), batch(record("p", 200, candidates=(3, 9))))
    assert [reading.profiles for reading in example.readings] == [(1, 2), (2, 3)]


def test_examples_hold_no_id():
    assert "secret" not in repr(followed(batch(record("secret-pseudonym", 100))))


def test_ended_trace_is_shown_until_another_takes_its_letter():
    life = [batch(record("p", 100)), batch(record("p", 200, end=True), record("q", 200, end=True))]
    (ended,) = followed(*life)
    assert ended.ended and len(ended.readings) == 2
    (successor,) = followed(*life, batch(record("r", 300, elapsed_s=50)))
    assert (successor.letter, successor.ended, successor.readings[0].elapsed_s) == ("A", False, 50)


def test_pseudonym_that_returns_in_the_next_epoch_is_a_new_example():
    life = [batch(record("p", 100)), batch(record("p", 200, end=True)), batch(record("p", 300, elapsed_s=50))]
    (example,) = followed(*life)
    assert [reading.elapsed_s for reading in example.readings] == [50]


def test_only_a_long_silence_gives_up_a_letter():
    first = batch(record("p", 100))
    assert followed(first, batch(record("q", 100 + SILENCE_S, elapsed_s=5)))[0].readings[0].elapsed_s == 100
    assert followed(first, batch(record("q", 101 + SILENCE_S, elapsed_s=5)))[0].readings[0].elapsed_s == 5


def test_long_trace_keeps_few_readings_with_its_first_hours_and_its_latest():
    times_s = range(HOUR_S, 365 * DAY_S + 1, HOUR_S)
    (example,) = followed(batch(*(record("p", at_s) for at_s in times_s)))
    kept_s = [reading.elapsed_s for reading in example.readings]
    assert len(kept_s) < 250
    assert kept_s[:24] == list(times_s[:24]) and kept_s[-1] == times_s[-1]
