"""Sixteen lanes of a row as one value, which a kernel can keep in registers from turn to turn of a loop.

numba vectorises only innermost loops, and a matrix product needs its sums vectorised around one.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_FUSED = ["contract"]


class _Vector(types.Type):
    pass


_vector = _Vector("Vector")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(start, [arguments[1]]), _VECTOR.as_pointer())


def _load(_: Any, memory: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=4)

    return _vector(memory, types.int64), emit


def _store(_: Any, memory: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=4)

    return types.void(memory, types.int64, _vector), emit


def _repeated(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _vector(types.float32), emit


def _multiply_add(_: Any, left: Any, right: Any, total: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(builder.fmul(*arguments[:2], flags=_FUSED), arguments[2], flags=_FUSED)

    return _vector(_vector, _vector, _vector), emit


# `memory` is a contiguous float32 array, and `index` counts its numbers from the first.
load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
repeated: Any = intrinsic(_repeated)
multiply_add: Any = intrinsic(_multiply_add)
