"""Coverage-guided fuzzing of the event decoder. It needs `pip install atheris`.

    NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) python -m tests.fuzz.decoder -max_total_time=180

Whatever the bytes, every record must have one outcome, the same alone as in a batch that the compiled short cut
reads, and every event must survive being encoded again.
"""

import json
import sys
import tempfile
import warnings
from pathlib import Path

SEEDS = (
    b'{"device":"d17","pseudonym":"9f3a","ts":1717243200.5,"cell":"262-01-4711-9"}',
    b'{"device": 17, "ts": "2024-10-27 02:30:00", "lat": "52,5", "lon": -13.4, "x": [{"y": null}]}',
    b'{"pseudonym":"\\u00e9","ts":"1 Jun 2024 2:05 PM +0200","cell":38}',
    b'{"device":2.5e30,"ts":20240601120000,"cell":1}',
    b'{"user":{"id":1},"day":"01/06/2024","time":"12:00","lac":1,"ci":"2"}',
    b'{"cellprint":"advance","version":1,"at_s":5}',
)


def fuzz_target():
    from cellprint.feed.events import EventBatch
    from cellprint_stream.codec import records
    from cellprint_stream.codec.events import EventDecoder, Unusable, encode_events, encode_rejected
    from cellprint_stream.codec.layout import Layout
    from tests.support.reading import decoded

    nested = Layout({"device": "user.id", "ts": "day+time", "cell": "lac+ci"}, time_format="%d/%m/%Y %H:%M")
    plain = EventDecoder()
    decoders = [
        plain,
        *[EventDecoder(Layout(timezone="Europe/Berlin", ignore_cells=("38",)))] * 6,
        EventDecoder(nested),
    ]

    def target(data):
        values, decoder = data.split(b"\n")[:3], decoders[len(data) % len(decoders)]
        records._WORTH_SCANNING = sys.maxsize
        alone = [item for value in values for item in decoder.decode([value])]
        records._WORTH_SCANNING = 0
        assert len(alone) == len(values)
        assert decoded(decoder.decode(values)) == decoded(alone)
        for item in alone:
            if isinstance(item, Unusable):
                json.loads(*encode_rejected(item))
            elif isinstance(item, EventBatch):
                assert decoded(plain.decode(encode_events(item), item.subject)) == decoded([item])

    target(SEEDS[0])
    return target


def main():
    import atheris

    # numba cannot compile instrumented code, so the short cut is loaded first.
    import cellprint_stream.codec.flat

    with atheris.instrument_imports(include=["cellprint_stream.codec"]):
        import cellprint_stream.codec.events  # noqa: F401
    target = fuzz_target()
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, corpus], target)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
