"""Reads a measurement through libjsi-read. Times are nanoseconds since the job's start; -1 was not observed."""
from __future__ import annotations

import ctypes
import importlib
import json
import os
import struct
import threading
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Iterator, TypeVar

from .records import LAYOUTS, CallSum, Epoch, Event, Frame, Message, Rank, Sample

if TYPE_CHECKING:
    import numpy.typing

_Record = TypeVar("_Record", Epoch, CallSum, Sample, Event, Message)
_BATCH = 1 << 14


class Error(Exception):
    """The measurement cannot be read, or the report cannot be made."""


class _Rank(ctypes.Structure):
    _fields_ = [("host", ctypes.c_char_p), ("ended", ctypes.c_char_p), ("begin_ns", ctypes.c_int64),
                ("end_ns", ctypes.c_int64), ("rank", ctypes.c_int32)]


class _Frame(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("file", ctypes.c_char_p), ("line", ctypes.c_int32),
                ("caller", ctypes.c_int32)]


def _load() -> ctypes.CDLL:
    library = ctypes.CDLL(str(Path(__file__).resolve().parents[3] / "libjsi-read.so.1"))
    handle, text, number = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int32
    signatures: dict[str, list[Any]] = {
        "error": [text], "open": [handle, text], "close": [None, handle], "warnings": [text, handle],
        "ranks": [ctypes.POINTER(_Rank), handle, handle], "frame_at": [ctypes.POINTER(_Frame), handle, number],
        "report": [handle, handle, text, handle], "begin": [handle, handle, number], "end": [None, handle],
        **{function: [ctypes.c_ssize_t, handle, handle, ctypes.c_size_t] for function, _ in LAYOUTS.values()}}
    for name, (result, *arguments) in signatures.items():
        function = getattr(library, f"jsi_read_{name}")
        function.restype, function.argtypes = result, arguments
    return library


_library = _load()
_free = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(("free", ctypes.CDLL(None)))


def _text(value: bytes) -> str:
    return value.decode(errors="replace")


def _checked(result: Any) -> Any:
    if result is None or result == -1:
        raise Error(_text(_library.jsi_read_error()))
    return result


def _close(handle: int, cursors: set[int]) -> None:
    while cursors:
        _library.jsi_read_end(cursors.pop())
    _library.jsi_read_close(handle)


class Run:
    """One run: `ranks`, `report()`, and its records, each of all ranks or of one."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._pointer: int = _checked(_library.jsi_read_open(os.fsencode(path)))
        self._cursors: set[int] = set()
        self._lock = threading.RLock()
        self._closer = weakref.finalize(self, _close, self._pointer, self._cursors)
        self._frames: list[Frame] = []
        count = ctypes.c_size_t()
        ranks = _library.jsi_read_ranks(self._pointer, ctypes.byref(count))
        self.ranks = [Rank(each.rank, _text(each.host), _text(each.ended), each.begin_ns, each.end_ns)
                      for each in ranks[:count.value]]

    @property
    def _handle(self) -> int:
        if not self._closer.alive:
            raise Error("the run is closed")
        return self._pointer

    def close(self) -> None:
        with self._lock:
            self._closer()

    def __enter__(self) -> Run:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def report(self, command: str, *arguments: str | os.PathLike[str], **options: object) -> Any:
        """A report's JSON as dicts and lists: `report("waits", ranks="0-3", until="90s")`. `from_` is --from."""
        flags = [f"--{name.strip('_').replace('_', '-')}={value}" for name, value in options.items()]
        words = [os.fsencode(word) for word in (*arguments, *flags)]
        with self._lock:
            pointer = _checked(_library.jsi_read_report(self._handle, command.encode(),
                                                        (ctypes.c_char_p * (len(words) + 1))(*words)))
        text = _text(ctypes.string_at(pointer))
        _free(pointer)
        return json.loads(text) if text.startswith("{") else text

    @property
    def warnings(self) -> list[str]:
        """What is lost, damaged or thinned in all that was read so far."""
        with self._lock:
            return _text(_checked(_library.jsi_read_warnings(self._handle))).splitlines()

    @property
    def frames(self) -> list[Frame]:
        """Those that the records read so far name, by their `frame`."""
        with self._lock:
            while self._closer.alive and (new := _library.jsi_read_frame_at(self._pointer, len(self._frames))):
                each = new.contents
                self._frames.append(Frame(_text(each.name), _text(each.file) if each.file else None, each.line,
                                          each.caller))
        return self._frames

    def stack(self, frame: int) -> list[Frame]:
        """A frame and its callers, the innermost first."""
        frames, stack = self.frames, []
        while frame >= 0:
            stack.append(frames[frame])
            frame = frames[frame].caller
        return stack

    def epochs(self, rank: int | None = None) -> Records[Epoch]:
        return Records(self, Epoch, rank)

    def call_sums(self, rank: int | None = None) -> Records[CallSum]:
        return Records(self, CallSum, rank)

    def samples(self, rank: int | None = None) -> Records[Sample]:
        return Records(self, Sample, rank)

    def events(self, rank: int | None = None) -> Records[Event]:
        return Records(self, Event, rank)

    def messages(self, rank: int | None = None) -> Records[Message]:
        return Records(self, Message, rank)

    def _batches(self, kind: type, rank: int | None) -> Iterator[memoryview]:
        function, layout = LAYOUTS[kind]
        size, read = struct.calcsize(layout), getattr(_library, f"jsi_read_{function}")
        room = ctypes.create_string_buffer(_BATCH * size)
        with self._lock:
            cursor = _checked(_library.jsi_read_begin(self._handle, -1 if rank is None else rank))
            self._cursors.add(cursor)
        try:
            while True:
                with self._lock:
                    count = self._handle and _checked(read(cursor, room, _BATCH))
                if not count:
                    return
                yield memoryview(room).cast("B")[:count * size]
        finally:
            with self._lock:
                if cursor in self._cursors:
                    self._cursors.remove(cursor)
                    _library.jsi_read_end(cursor)

    def _rows(self, kind: type, fields: tuple[str, ...], rank: int | None) -> Iterator[tuple[Any, ...]]:
        """Each with its frame's name added, where it has a frame."""
        at = fields.index("frame") if "frame" in fields else None
        for batch in self._batches(kind, rank):
            frames = self.frames
            for row in struct.iter_unpack(LAYOUTS[kind][1], batch):
                yield row if at is None else (*row, frames[row[at]].name if row[at] >= 0 else "")


class Records(Generic[_Record]):
    """An iterator of named tuples. `array()` and `data_frame()` give all the records at once, and far faster."""

    def __init__(self, run: Run, kind: type[_Record], rank: int | None) -> None:
        if rank is not None and rank not in (each.rank for each in run.ranks):
            raise Error(f"rank {rank} has no data")
        self._run, self._rank = run, rank
        self._kind: type[_Record] = kind
        self._items: Iterator[_Record] = map(kind._make, run._rows(kind, kind._fields, rank))

    def __iter__(self) -> Records[_Record]:
        return self

    def __next__(self) -> _Record:
        return next(self._items)

    def array(self) -> numpy.typing.NDArray[Any]:
        """A NumPy record array. It has no `name`: look `frame` up in the run's `frames`."""
        import numpy
        whole = bytearray()
        for batch in self._run._batches(self._kind, self._rank):
            whole += batch
        return numpy.frombuffer(whole, list(zip(self._kind._fields, LAYOUTS[self._kind][1])))

    def data_frame(self) -> Any:
        """A pandas DataFrame, with `name` as a categorical column."""
        pandas = importlib.import_module("pandas")
        table = pandas.DataFrame(self.array())
        if "frame" in table:
            names = pandas.Categorical([frame.name for frame in self._run.frames] + [""])
            table["name"] = names[table["frame"].to_numpy()].remove_unused_categories()
        return table
