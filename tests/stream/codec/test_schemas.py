import json
from importlib.resources import files

import jsonschema_rs
import pytest

from cellprint.feed.events import AHEAD_OF_CLOCK, LATE, Advance, Begin, End
from cellprint.settings import LIVE_MODELS
from cellprint.simulation.city import City
from cellprint.tracking.tally import HORIZONS
from cellprint_stream.codec.events import EventDecoder, Unusable, encode_control, encode_events, encode_rejected
from cellprint_stream.codec.rows import REASONS
from tests.support.commands import cellprint, write_plan
from tests.support.reading import saved


def schema(topic):
    return json.loads((files("cellprint_stream.codec") / "schemas" / f"{topic}.json").read_text())


def validator(topic):
    return jsonschema_rs.validator_for(schema(topic), validate_formats=True)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder, city = tmp_path_factory.mktemp("schemas"), City(8)
    lines = [line for batch in city.events(3, epoch_s=86_400) for line in encode_events(batch).to_pylist()]
    events = saved(folder / "events.jsonl", "\n".join([*lines, "?", '{"device": "lost", "ts": 0, "cell": "A"}']))
    plan = write_plan(folder / "cells.csv", city.plan)
    cellprint("run", events, "--cells", plan, "--epoch", "1d", "--window", "12h", "--out", folder / "out")
    return folder / "out"


@pytest.mark.parametrize(
    ("topic", "name"),
    [("identity-matches", "matches"), ("hex-counts", "hex-counts"), ("location-updates-rejected", "rejected")],
)
def test_output_of_a_run_meets_its_schema_and_has_no_other_field(results, topic, name):
    records = [json.loads(line) for line in (results / f"{name}.jsonl").read_text().splitlines()]
    check = validator(topic)
    for record in records:
        check.validate(record)
    assert {field for record in records for field in record} == set(schema(topic)["properties"])


def test_what_feeders_and_workers_send_meets_the_schemas():
    sent = encode_events(next(City(3).events(1))).to_pylist()
    check = validator("location-updates")
    for value in (*sent, *map(encode_control, (Begin(1, 2), Advance(3), End(4, 5)))):
        check.validate(json.loads(value))
    validator("location-updates-rejected").validate(json.loads(*encode_rejected(Unusable("malformed", None, None))))


@pytest.mark.parametrize(
    "fields",
    [{}, {"device": 7}, {"device": None}, {"device": " "}, {"device": None, "pseudonym": "p"}, {"device": []},
     {"ts": None}, {"ts": -1}, {"ts": "2024-06-01"}, {"cell": None}, {"cell": None, "lat": 1, "lon": 2},
     {"cell": None, "lat": 1}, {"cell": None, "lat": 91, "lon": 2}, {"cell": "x" * 257}, {"extra": {}}],
)  # fmt: skip
def test_schema_and_decoder_agree_on_what_is_an_event(fields):
    event = {"device": "d", "ts": 1, "cell": "A"} | fields
    (fault,) = EventDecoder().check([json.dumps(event).encode()]).faults
    assert validator("location-updates").is_valid(event) == (not fault)


def test_schemas_list_every_reason_horizon_and_model():
    assert schema("location-updates-rejected")["properties"]["reason"]["enum"] == [*REASONS, LATE, AHEAD_OF_CLOCK]
    match = schema("identity-matches")["properties"]
    assert (match["horizon"]["enum"], match["model"]["enum"]) == ([*HORIZONS, None], list(LIVE_MODELS))
