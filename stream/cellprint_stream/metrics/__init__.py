"""What the operator sees in Prometheus. It holds exact counts, but no id."""
