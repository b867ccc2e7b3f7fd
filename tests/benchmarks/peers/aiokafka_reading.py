"""aiokafka reads the topic in batches and msgspec decodes them, and that is all."""

import asyncio
import gc

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition
from job import begin, report


class Event(msgspec.Struct, gc=False):
    device: str | None = None
    ts: float = 0
    cell: str | None = None


async def main():
    job, decoder = begin(), msgspec.json.Decoder(Event)
    gc.set_threshold(100_000)
    records = 0
    async with AIOKafkaConsumer(bootstrap_servers=job.broker, auto_offset_reset="earliest") as consumer:
        places = [TopicPartition(job.input, partition) for partition in range(job.partitions)]
        consumer.assign(places)
        total = sum((await consumer.end_offsets(places)).values())
        while records < total:
            for fetched in (await consumer.getmany(timeout_ms=1000)).values():
                records += len(decoder.decode_lines(b"\n".join([record.value for record in fetched])))
    control_records = 2 * job.partitions
    report(job, events=records - control_records)


if __name__ == "__main__":
    asyncio.run(main())
