"""Vectors of WIDE lanes, for kernels whose loops are long enough to fill them.

Eight float64 numbers are one register with AVX-512. With AVX2, LLVM splits them into two registers whose
instructions alternate, so that each hides the other's latency. The arithmetic is the same on both.
"""

import math

from fastbid_kernels.simd.lanes import vector_makers

WIDE = 8
load, splat, ramp = vector_makers(WIDE)


def whole_vectors(size: float) -> int:
    """Round a length up to whole vectors."""
    return WIDE * math.ceil(size / WIDE)
