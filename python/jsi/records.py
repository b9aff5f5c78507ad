"""The records of jsi/read.h, which says what their fields mean. `name` is that of the record's frame."""
from __future__ import annotations

from typing import NamedTuple


class Rank(NamedTuple):
    rank: int
    host: str
    ended: str
    begin_ns: int
    end_ns: int


class Frame(NamedTuple):
    name: str
    file: str | None
    line: int
    caller: int


class Epoch(NamedTuple):
    begin_ns: int
    end_ns: int
    mpi_ns: int
    io_ns: int
    cpu_ns: int
    waiting_for_cpu_ns: int
    other_threads_cpu_ns: int
    resident_bytes: int
    rank: int
    selected: int


class CallSum(NamedTuple):
    begin_ns: int
    end_ns: int
    calls: int
    bytes: int
    call_ns: int
    before_ns: int
    rank: int
    frame: int
    name: str


class Sample(NamedTuple):
    time_ns: int
    weight_ns: int
    chance: float
    rank: int
    thread: int
    frame: int
    asleep: int
    name: str


class Event(NamedTuple):
    begin_ns: int
    end_ns: int
    bytes: int
    rank: int
    thread: int
    frame: int
    messages: int
    name: str


class Message(NamedTuple):
    begin_ns: int
    end_ns: int
    bytes: int
    communicator: int
    rank: int
    peer: int
    tag: int
    direction: int
    frame: int
    thread: int
    name: str


SENT, RECEIVED = 0, 1

# The function that reads each, and its fields' types in the letters of `struct` and NumPy.
LAYOUTS: dict[type, tuple[str, str]] = {
    Epoch: ("epochs", "qqqqqqqqii"), CallSum: ("call_sums", "qqqqqqii"), Sample: ("samples", "qqdiiii"),
    Event: ("events", "qqqiiii"), Message: ("messages", "qqqqiiiiii")}
