"""The analysts' side: keys, the budget ledger and the HTTP API. Nothing that it serves is an exact count."""
