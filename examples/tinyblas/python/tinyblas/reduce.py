"""Reductions."""

import ctypes
from collections.abc import Sequence

from .native import floats

_library = ctypes.CDLL("libreduce.so")
_library.tinyblas_sum.restype = ctypes.c_float


def total(values: Sequence[float]) -> float:
    return float(_library.tinyblas_sum(len(values), floats(values)))
