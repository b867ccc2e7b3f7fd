"""A simulated city and its mobile network: a seeded feed whose right answers are known."""
