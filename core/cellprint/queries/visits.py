"""A day of presence in the form that questions are answered from, and the exact count of a question."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cellprint.arrays import Bools, Int32s, Int64s
from cellprint.queries.homes import NO_HOME, Homes
from cellprint.queries.question import Question

_AT_HOME, _AWAY = 1 << 24, 1 << 25


@dataclass(frozen=True)
class Visits:
    """One row for each device and hexagon that it was counted in on one day: a few rows a device, not 24.

    `device` is a position in `device_key`. The low 24 bits of `marks` are the hours of the visit; the next two say
    that it was at home or away, and neither is set for a device without a home.
    """

    device_key: Int64s
    device: Int32s
    hexagon: Int32s
    marks: Int32s

    @classmethod
    def of(cls, device_key: Int64s, hexagon: Int32s, hours: Int32s, homes: Homes | None) -> Self:
        """Index rows of a device, a hexagon and a mask of hours."""
        encoded = pa.array(device_key).dictionary_encode()
        keys, device = encoded.dictionary.to_numpy(), encoded.indices.to_numpy()
        if homes is None:
            return cls(keys, device, hexagon, hours)
        home = homes.find(keys)[device]
        relation = np.where(homes.at_home(home, hexagon), _AT_HOME, _AWAY) * (home != NO_HOME)
        return cls(keys, device, hexagon, (hours | relation).astype(np.int32))

    @property
    def nbytes(self) -> int:
        """The memory that the rows take."""
        return self.device_key.nbytes + self.device.nbytes + self.hexagon.nbytes + self.marks.nbytes

    def devices(self, hours: int, in_area: Bools | None, at_home: bool | None) -> Int64s:
        """Return the keys of the devices with a visit that meets all the conditions."""
        meets = (self.marks & hours) != 0
        if at_home is not None:
            meets &= (self.marks & (_AT_HOME if at_home else _AWAY)) != 0
        if in_area is not None:
            meets &= in_area.take(self.hexagon)
        found = np.zeros(len(self.device_key), np.bool_)
        found[self.device[meets]] = True
        return self.device_key[found]


def count_devices(question: Question, visits: Iterable[Visits], hexagons: int) -> int:
    """Return the exact answer, given the visits of each of the question's days in order. It is never for release.

    Adding or removing one device, on one day or on all, moves it by at most one.
    """
    in_area = None if question.hexagons is None else np.isin(np.arange(hexagons), question.hexagons)
    days = zip(question.hours.values(), visits, strict=True)
    found = pa.chunked_array([day.devices(hours, in_area, question.at_home) for hours, day in days], pa.int64())
    return int(pc.count_distinct(found).as_py())
