"""What is counted about a subject, and the sealed counts of an epoch."""
