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


def inlined(function: _Function) -> _Function:
    """Compile a small step that allocates nothing into the compiled functions that call it."""
    options: dict[str, Any] = {"_nrt": False, "forceinline": True}
    return cast(_Function, numba.njit(**options)(function))


def text_buffers(texts: pa.Array) -> tuple[Int32s, Bytes]:
    """View a text or binary column: where each value starts, with the end of the last, and the bytes of them all.

    Both are read-only, since a loop would be compiled anew for each mix of writable arguments.
    """
    narrow = texts if texts.type in (pa.string(), pa.binary()) else texts.cast(pa.binary())
    _, starts, data = narrow.buffers()
    offsets = (
        np.frombuffer(starts, np.int32, len(narrow) + 1, 4 * narrow.offset) if len(narrow) else np.zeros(1, np.int32)
    )
    content = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    offsets = offsets - offsets[0] if offsets[0] else offsets
    offsets.flags.writeable = content.flags.writeable = False
    return offsets, content


def is_missing(column: pa.Array) -> Bools:
    """Return a mask of the nulls."""
    if column.null_count in (0, len(column)):
        return np.full(len(column), column.null_count > 0)
    mask: Bools = column.is_null().to_numpy(zero_copy_only=False)
    return mask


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
