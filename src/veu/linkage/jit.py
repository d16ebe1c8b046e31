"""Numba decorators, and LLVM intrinsics for the bit and SIMD operations that Numba lacks."""

import operator
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, cast

from veu.errors import MissingExtraError
from veu.linkage.schema import FILTER_BITS

try:
    from llvmlite import ir
    from numba import njit, types
    from numba.extending import intrinsic, models, overload, register_model
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]
except ImportError:
    raise MissingExtraError.from_extra("link", "Linkage") from None


VECTOR_WORDS = 8
"""The 64-bit words in a 512-bit vector: one register with AVX-512, two with AVX2, and four with SSE2 or NEON."""

_WORD = ir.IntType(64)
_LLVM_VECTOR = ir.VectorType(_WORD, VECTOR_WORDS)


def jit_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """JIT-compile `function` to run without the GIL, and cache the result on disk if possible."""
    try:
        return cast(Function, njit(nogil=True, cache=True, error_model="numpy")(function))
    except RuntimeError:  # There is no writable cache directory.
        return cast(Function, njit(nogil=True, error_model="numpy")(function))


def jit_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """JIT-compile `function` to be inlined into the kernels that call it."""
    return cast(Function, njit(inline="always", error_model="numpy")(function))


def limit_blas_threads() -> AbstractContextManager[Any]:
    """Return a context that limits BLAS to one thread. Its threads busy-wait, which starves all other threads."""
    return cast(AbstractContextManager[Any], threadpool_limits(1, "blas"))


class _VectorType(types.Type):
    pass


_NUMBA_VECTOR = _VectorType("Lanes")
register_model(_VectorType)(
    lambda manager, numba_type: cast(Any, models).PrimitiveModel(manager, numba_type, _LLVM_VECTOR)
)


_intrinsic: Callable[[Callable[..., Any]], Any] = intrinsic


@_intrinsic
def popcount(typing: Any, word: Any) -> Any:
    """Return the number of set bits in `word`."""
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@_intrinsic
def count_shared_bits(typing: Any, left: Any, left_row: Any, right: Any, right_row: Any) -> Any:
    """Return the popcount of `left[left_row] & right[right_row]`. Both arrays must be C-contiguous."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def load_filter(numba_type: Any, array: Any, row: Any) -> Any:
            data = context.make_array(numba_type)(context, builder, array).data
            filters = builder.bitcast(data, ir.IntType(FILTER_BITS).as_pointer())
            return builder.load(builder.gep(filters, [row]), align=8)

        return builder.trunc(
            builder.ctpop(builder.and_(load_filter(left, *args[:2]), load_filter(right, *args[2:]))), _WORD
        )

    if left.layout == right.layout == "C":
        return types.int64(left, types.int64, right, types.int64), generate_code
    return None


@_intrinsic
def load_vector(typing: Any, words: Any, start: Any) -> Any:
    """Return the vector at `words[start:]`. `words` must be a contiguous `uint64` array."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = builder.gep(context.make_array(words)(context, builder, args[0]).data, [args[1]])
        return builder.load(builder.bitcast(pointer, _LLVM_VECTOR.as_pointer()), align=8)

    return _NUMBA_VECTOR(words, types.int64), generate_code


@_intrinsic
def broadcast_word(typing: Any, word: Any) -> Any:
    """Return a vector with `word` in every element."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.Constant(_LLVM_VECTOR, None)
        for index in range(VECTOR_WORDS):
            vector = builder.insert_element(vector, args[0], _WORD(index))
        return vector

    return _NUMBA_VECTOR(types.int64), generate_code


@_intrinsic
def extract_word(typing: Any, vector: Any, index: Any) -> Any:
    """Return element `index` of `vector`."""
    signature = types.uint64(_NUMBA_VECTOR, types.int64)
    return signature, lambda context, builder, signature, args: builder.extract_element(*args)


@_intrinsic
def is_full(typing: Any, vector: Any) -> Any:
    """Return whether every bit of `vector` is set."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide_integer = ir.IntType(64 * VECTOR_WORDS)
        return builder.icmp_unsigned("==", builder.bitcast(args[0], wide_integer), wide_integer(-1))

    return types.boolean(_NUMBA_VECTOR), generate_code


def _overload_operator(operation: Callable[..., Any], name: str) -> None:
    """Overload `operation` for vectors with the `IRBuilder` method `name`."""

    @_intrinsic
    def apply_operation(typing: Any, left: Any, right: Any) -> Any:
        return _NUMBA_VECTOR(_NUMBA_VECTOR, _NUMBA_VECTOR), lambda context, builder, signature, args: getattr(
            builder, name
        )(*args)

    overload(operation)(
        lambda left, right: (
            (lambda left, right: apply_operation(left, right)) if left == right == _NUMBA_VECTOR else None
        )
    )


_overload_operator(operator.and_, "and_")
_overload_operator(operator.or_, "or_")
_overload_operator(operator.xor, "xor")
