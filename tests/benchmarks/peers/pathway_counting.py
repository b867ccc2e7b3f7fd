"""Pathway reads the topic and counts its events, and that is all."""

import pathway as pw
from job import begin, report


class Event(pw.Schema):
    device: str = pw.column_definition(default_value="")
    cell: str = pw.column_definition(default_value="")


def main():
    job = begin()
    # Pathway sends telemetry only under a licence key or to a monitoring server.
    pw.set_license_key(None)
    pw.set_monitoring_config(server_endpoint=None)
    settings = {"bootstrap.servers": job.broker, "group.id": job.output, "auto.offset.reset": "earliest"}
    records = pw.io.kafka.read(settings, job.input, schema=Event, format="json", mode="static")
    totals = []
    count = records.filter(pw.this.cell != "").reduce(events=pw.reducers.count())
    pw.io.subscribe(count, lambda key, row, time, is_addition: totals.append(row["events"]))
    pw.run(monitoring_level=pw.MonitoringLevel.NONE)
    report(job, events=max(totals))


if __name__ == "__main__":
    main()
