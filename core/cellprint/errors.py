"""Errors that a user can fix. Their messages say how, and never hold an id."""


class CellprintError(Exception):
    """Base of the errors that the command line reports in one line, with exit status 2."""


class SettingsError(CellprintError):
    """A setting breaks a rule, or disagrees with stored state. It stops start-up."""


class InputError(CellprintError):
    """A whole input cannot be read. A single bad event is not an error: it is set aside and counted."""


class LimitError(CellprintError):
    """The feed has outgrown a stated limit."""


class StateError(CellprintError):
    """Stored state is damaged, from a later release, or cannot be written."""
