"""How long the store keeps what it holds. Importing this loads no numeric library."""

from dataclasses import dataclass

from cellprint.times import DAY_S


@dataclass(frozen=True)
class Retention:
    """Ages in event time, after which data is deleted. None keeps it for ever.

    Profiles are deleted as soon as newer ones have replaced them in every checkpoint. `profiles_s` is for those that
    nothing replaces: an epoch that starts longer than this after their own ended is not scored against them.
    """

    profiles_s: int | None = 400 * DAY_S
    releases_s: int | None = 90 * DAY_S
    presence_s: int | None = 35 * DAY_S


FOREVER = Retention(None, None, None)
