"""Matrix products."""

import ctypes
import math
from collections.abc import Sequence

from .native import floats

_library = ctypes.CDLL("libgemm.so")


def gemm(a: Sequence[float], b: Sequence[float]) -> list[float]:
    """The product of two square matrices in row-major order."""
    product = floats([0.0] * len(a))
    _library.tinyblas_gemm(math.isqrt(len(a)), floats(a), floats(b), product)
    return list(product)
