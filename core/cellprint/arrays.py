"""Names for the array types that the library passes around, and the one way in which it compiles a loop."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Bools: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]
Int32s: TypeAlias = NDArray[np.int32]
Int64s: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Texts: TypeAlias = pa.StringArray

Snapshot: TypeAlias = dict[str, Any]
"""State as plain data: each value is a numpy array, an Arrow string array, a JSON value or another snapshot."""

_Function = TypeVar("_Function", bound=Callable[..., Any])
_COMPILING: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}


def compiled(function: _Function) -> _Function:
    """Compile with numba, cached on disk and free of the interpreter lock.

    The cache is renewed only when the function's own file changes, so a compiled function calls only compiled
    functions of its own module.
    """
    return cast(_Function, numba.njit(**_COMPILING)(function))


def compiled_in_place(function: _Function) -> _Function:
    """Compile a function that allocates nothing, and so need not count references to the arrays that it uses."""
    options: dict[str, Any] = {**_COMPILING, "_nrt": False}
    return cast(_Function, numba.njit(**options)(function))


def distinct(values: Int64s) -> Int64s:
    """Return the sorted distinct values. On large arrays this is many times faster than the hashing of `np.unique`."""
    ordered = np.sort(values, axis=None)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])] if len(ordered) else ordered


def grown(array: NDArray[Any], rows: int, fill: int = 0) -> NDArray[Any]:
    """Return `array` if it has `rows` rows, or else a longer copy with room to spare, padded with `fill`."""
    if rows <= len(array):
        return array
    longer = np.full((max(rows, len(array) * 5 // 4), *array.shape[1:]), fill, array.dtype)
    longer[: len(array)] = array
    return longer
