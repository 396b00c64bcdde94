"""What the bindings have in common."""

import ctypes
from collections.abc import Sequence


def floats(values: Sequence[float]) -> "ctypes.Array[ctypes.c_float]":
    return (ctypes.c_float * len(values))(*values)
