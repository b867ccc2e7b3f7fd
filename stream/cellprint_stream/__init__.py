"""Everything in Cellprint that touches the world: files, Kafka, the state store, the web and the terminal."""
