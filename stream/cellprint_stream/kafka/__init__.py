"""Everything that talks to Kafka: the worker, the feeders, the bridge and `tail`."""
