from tests.support.kafka import broker, connection

__all__ = ["broker", "connection"]
