"""`jsi.region` names a part of a program, and does nothing unless that runs under jsirun. `jsi.open` reads a run."""
from __future__ import annotations

import ctypes
import inspect
import os
import warnings
from contextlib import ContextDecorator
from typing import TYPE_CHECKING, Any, Callable, TypeVar

if TYPE_CHECKING:
    from .read import Run

__all__ = ["region"]
_Function = TypeVar("_Function", bound=Callable[..., Any])

# As PyDLL, these keep the interpreter's lock, which is cheaper than letting it go.
_process = ctypes.PyDLL(None)
_begin, _end = (getattr(_process, f"jsi_region_{edge}_v1", None) for edge in ("begin", "end"))


class region(ContextDecorator):
    """`with jsi.region("solve"):`, or `@jsi.region("solve")` on a function."""

    def __init__(self, name: str) -> None:
        self._name = name.encode(errors="replace")

    def __call__(self, function: _Function) -> _Function:
        pauses = inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction
        if not any(test(function) for test in pauses):
            return super().__call__(function)
        warnings.warn("jsi.region cannot time a function that awaits or yields; use `with` between those", stacklevel=2)
        return function

    def __enter__(self) -> None:
        if _begin:
            _begin(self._name)

    def __exit__(self, *exception: object) -> None:
        if _end:
            _end(self._name)


def open(path: str | os.PathLike[str]) -> Run:
    """A run's folder, or the folder above it for its newest run. Raises jsi.read.Error."""
    from .read import Run  # a job that only names regions never loads the reader
    return Run(path)
