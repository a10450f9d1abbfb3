"""The exponential on lanes, within 1e-14 of the true value, relatively."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from fastbid_kernels.lanes import DOUBLES, LANES, WIDTH, vector_signature

# Below this exponent the result is exactly 0, which keeps slow subnormal numbers out of later products.
UNDERFLOW = -230.0
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
# Adding this rounds to an integer, and leaves that integer's biased exponent in the low bits.
_ROUNDER = 1.5 * 2.0**52 + 1023


def _constant(number: float) -> Any:
    return ir.Constant(DOUBLES, [float(number)] * WIDTH)


def _coefficients() -> list[float]:
    """Of the polynomial that interpolates `(e^r − 1)/r` at ten Chebyshev points of `|r| ≤ ln(2)/2`."""
    reach = math.log(2) / 2
    series = np.polynomial.Chebyshev.interpolate(lambda r: np.expm1(r) / r, 9, [-reach, reach])
    return [1.0, *series.convert(kind=np.polynomial.Polynomial).coef[1:]]


def _split(builder: Any, x: Any) -> tuple[Any, Any]:
    """`scale` and `rest` with `e^x = scale · (1 + rest)`."""

    def fused(left: Any, right: Any, addend: Any) -> Any:
        return builder.fadd(builder.fmul(left, right, flags=["contract"]), addend, flags=["contract"])

    rounded = fused(x, _constant(1 / math.log(2)), _constant(_ROUNDER))
    r = fused(builder.fsub(rounded, _constant(_ROUNDER)), _constant(-math.log(2)), x)
    exponent = builder.shl(builder.bitcast(rounded, _INTEGERS), ir.Constant(_INTEGERS, [52] * WIDTH))
    # Estrin's scheme: callers wait on this chain, and it is half as long as Horner's.
    terms, power = [_constant(coefficient) for coefficient in _coefficients()], r
    while len(terms) > 1:
        pairs = [fused(odd, power, even) for even, odd in zip(terms[::2], terms[1::2], strict=False)]
        terms, power = pairs + terms[2 * len(pairs) :], builder.fmul(power, power)
    return builder.bitcast(exponent, DOUBLES), builder.fmul(terms[0], r)


def _exponential(minus: float) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        scale, rest = _split(builder, x)
        offset = builder.fsub(scale, _constant(minus))
        result = builder.fadd(builder.fmul(scale, rest, flags=["contract"]), offset, flags=["contract"])
        return builder.select(
            builder.fcmp_ordered(">", x, _constant(UNDERFLOW)), result, _constant(0 - minus)
        )

    return emit


@intrinsic
def exp(typing: Any, x: Any) -> Any:
    """`e^x` for `x < 709`; 0 at and below UNDERFLOW, and for NaN."""
    return vector_signature(LANES, _exponential(0.0), x)


@intrinsic
def expm1(typing: Any, x: Any) -> Any:
    """`e^x − 1`, accurate near 0."""
    return vector_signature(LANES, _exponential(1.0), x)
