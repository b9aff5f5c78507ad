"""Names regions of a program for JSI. It does nothing unless the program runs under jsirun."""
from __future__ import annotations

import ctypes
from contextlib import ContextDecorator

__all__ = ["region"]

# As PyDLL, these keep the interpreter's lock, which is cheaper than letting it go.
_process = ctypes.PyDLL(None)
_begin, _end = (getattr(_process, f"jsi_region_{edge}_v1", None) for edge in ("begin", "end"))


class region(ContextDecorator):
    """`with jsi.region("solve"):`, or `@jsi.region("solve")` on a function."""

    def __init__(self, name: str) -> None:
        self._name = name.encode(errors="replace")

    def __enter__(self) -> None:
        if _begin:
            _begin(self._name)

    def __exit__(self, *exception: object) -> None:
        if _end:
            _end(self._name)
