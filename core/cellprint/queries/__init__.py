"""Analysts' questions: what one means, what it costs, and its exact answer before noise."""
