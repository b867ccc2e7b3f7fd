"""Quix Streams reads and writes the topics, and sparse_dot_topn scores."""

from functools import partial

from hourly import TOP_K, HourlyMatcher
from job import begin, report
from quixstreams import Application
from sparse_dot_topn import sp_matmul_topn


def main():
    job = begin()
    app = Application(job.broker, consumer_group=job.output, auto_offset_reset="earliest", loglevel="WARNING")
    matcher = HourlyMatcher(job.split_s, partial(sp_matmul_topn, top_n=TOP_K, sort=True))

    def match(record):
        if "cell" in record:
            return matcher.update(record)
        if record["cellprint"] != "end":
            return ()
        app.stop()
        return matcher.tick()

    matches = app.dataframe(app.topic(job.input)).apply(match, expand=True)
    matches.to_topic(app.topic(job.output), key=lambda record: record["pseudonym"] + record["as_of"])
    app.run()
    report(job)


if __name__ == "__main__":
    main()
