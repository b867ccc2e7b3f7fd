"""`prefetch(array, at)`, for compiled code: a hint to start loading `array[at]`, harmless if that is out of range."""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray


def _emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    address, word = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer()), ir.IntType(32)
    shape = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    for_reading, into_every_cache, as_data = word(0), word(3), word(1)
    hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
    builder.call(hint, [address, for_reading, into_every_cache, as_data])
    return context.get_dummy_value()


def _typed(typing: Any, array: Any, at: Any) -> tuple[Any, Any]:
    return numba.void(array, numba.int64), _emit


prefetch = cast(Callable[[NDArray[Any], int], None], intrinsic(_typed))
