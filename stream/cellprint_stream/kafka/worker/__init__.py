"""The pipeline on Kafka: Faust agents drive the Trackers and the Publisher that the consumer group assigns."""
