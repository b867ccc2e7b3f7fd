"""The shapes of the API's replies."""

from datetime import date

from pydantic import BaseModel, Field


class Problem(BaseModel):
    """Why a request was refused. Nothing was charged."""

    detail: str


class Terms(BaseModel):
    """What an answer covers and costs."""

    error95: int = Field(description="The noise on a count is within this, either way, 95% of the time.")
    epsilon: float = Field(description="The privacy loss, on each of the days, that the noise was drawn for.")
    cost: float = Field(description="What this request takes from the budget of each day; 0 for a stored answer.")
    stored: bool = Field(description="The level has asked this before, and gets the same answer free.")
    days: list[date] = Field(description="The complete local days that the question resolved to.")


class DryRun(Terms):
    """What would happen. Nothing was counted or charged."""

    remaining: float = Field(description="The least that the level has left on any of the days.")
    affordable: bool


class Count(Terms):
    """A noisy number of distinct devices."""

    count: int | None = Field(description="Null if withheld.")
    withheld: bool = Field(description="The noisy count was below `error95`. It was charged all the same.")


class Flows(Terms):
    """Noisy device-nights for every pair of zones."""

    hour: int
    hubs: list[str] = Field(description="The H3 hexagon in the middle of each zone; GET /zones has their outlines.")
    table: list[list[int | None]] = Field(
        description="`table[a][b]`: in zone a at night, and living in zone b. Null where below `error95`."
    )
    floor: int = Field(description="Rank only the pairs of different zones that reach this: smaller ones may be noise.")


class DayBudget(BaseModel):
    """What is left of one day."""

    day: date
    remaining: float
    answers_left: int = Field(description="At the level's full cost.")


class Budget(BaseModel):
    """The budget that all the keys of a clearance level draw on."""

    clearance: str
    share: float = Field(description="The level's epsilon for each day of data.")
    cost: float = Field(description="What an answer costs on each of its days, unless it asks for less.")
    error95: int = Field(description="At that cost.")
    days: list[DayBudget]


class About(BaseModel):
    """Public facts about the data."""

    timezone: str
    days: list[date] = Field(description="The complete local days that can be asked about.")
    window_s: int
    published_until: str | None = Field(description="The end of the latest published window.")
    hexagons: int
    resolution: int
    origin: str = Field(description="The hexagon [0, 0].")
    homes: bool = Field(description="Whether home clauses and night flows can be asked for.")
    stream_epsilon: float = Field(description="The privacy loss of 24 hours of published counts.")
    shares: dict[str, float] = Field(description="The privacy loss that each level may cause on a day.")
