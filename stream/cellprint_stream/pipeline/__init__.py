"""The Tracker and the Publisher joined to the state store. `run`, `demo` and the worker all drive these stages."""
