"""Waits and exports of real runs, against the program's own clock readings and against other tools."""
import csv
import json
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from lab import MPIS, PROGRAMS, PYTHON, by, json_lines, needs, tool

SPARSE = "--sample-ranks=0 --window=50ms/200ms --promote=off"
MIXED_MESSAGES = 42


@pytest.mark.parametrize("shape, options, pattern, call", [
    ("wait", "--full", "late_sender", "MPI_Wait"),
    ("poll", "--full", "late_sender", "MPI_Test"),
    ("probe", "--full", "late_sender", "MPI_Probe"),
    ("iprobe", "--full", "late_sender", "MPI_Iprobe"),
    ("issend", "--full", "late_receiver", "MPI_Wait"),
    ("ibarrier", "--full", "wait_at_barrier", "MPI_Wait"),
    ("wait", SPARSE, "late_sender", "MPI_Wait"),
])
def test_a_planted_delay_is_the_ranks_worst_wait(lab, shape, options, pattern, call):
    ranks = by("rank", json_lines(lab.profile(2, options, lab.build("delays.c"), shape, 50).stdout))
    # On a busy machine rank 1 may wait longer still, for a rank 0 that is off its core.
    worst = next(wait for wait in lab.report("waits")["waits"] if wait["rank"] == 0)
    assert (worst["pattern"], worst["caused_by"], worst["call"]) == (pattern, 1, call)
    assert worst["location"]["file"].endswith("delays.c")
    assert worst["basis"] == ("traced" if options == "--full" else "estimated")
    if options == "--full":
        assert worst["time_s"] == pytest.approx(ranks[0]["waited_s"], rel=0.15)
    else:  # An estimate also holds the time in which the rank had its message but not its core.
        assert 0.7 * ranks[0]["waited_s"] < worst["time_s"] < 1.1 * ranks[0]["in_calls_s"]


def read_otf2(path):
    otf2 = pytest.importorskip("otf2")
    with otf2.reader.open(str(path)) as trace:
        return trace.definitions, list(trace.events)


def test_otf2_pairs_every_kind_of_message_on_its_real_communicator(lab, mpi):
    needs("otf2-print", "--version")
    lab.profile(3, "--full", lab.build("delays.c", mpi=mpi), "mixed", 3, mpi=mpi)
    matching = lab.report("waits")["matching"]
    assert matching == {"messages": 9 * MIXED_MESSAGES, "collectives": 7, "unmatched_sends": 0,
                        "unmatched_receives": 0, "unmatched_collectives": 0, "early_receives": 0}
    lab.run(["jsireport", "export", "--format=otf2", "-o", "trace", "measurement"])
    lab.run(["otf2-print", "--warnings-as-errors", "--silent", "trace/traces.otf2"])
    definitions, events = read_otf2(lab.folder / "trace/traces.otf2")
    assert [[member.group.name for member in comm.group.members] for comm in definitions.comms] == [
        [f"MPI Rank {rank}" for rank in order] for order in ((0, 1, 2), (2, 1, 0))]
    under_way = Counter()
    for location, event in sorted(events, key=lambda pair: (pair[1].time, hasattr(pair[1], "sender"))):
        if hasattr(event, "msg_tag"):
            own = list(event.communicator.group.members).index(location)
            sends = hasattr(event, "receiver")
            channel = (own, event.receiver, event.msg_tag) if sends else (event.sender, own, event.msg_tag)
            under_way[channel] += 1 if sends else -1
            assert under_way[channel] >= 0 and channel[1] == (channel[0] + 1) % 3
    assert len(under_way) == 3 * MIXED_MESSAGES and not any(under_way.values())
    assert "already holds a trace" in lab.run(
        ["jsireport", "export", "--format=otf2", "-o", "trace", "measurement"], status=1).stderr


def test_exports_hold_the_calls_and_are_the_same_under_a_launcher(lab):
    lab.profile(2, "--full", lab.build("delays.c"), "probe", 30)

    def export(kind, *options):
        lab.run(["jsireport", "export", f"--format={kind}", *options, "-o", kind, "measurement"])
        return (lab.folder / kind).read_text()

    phases = Counter(event["ph"] for event in json.loads(export("perfetto"))["traceEvents"])
    assert phases["s"] == phases["f"] == 30 and phases["B"] == phases["E"] >= 90
    assert re.search(r"main;.*MPI_Probe \d+$", export("folded"), re.M)
    table = export("csv")
    calls = Counter(row["name"] for row in csv.DictReader(table.splitlines()) if row["kind"] == "call")
    assert [calls[name] for name in ("MPI_Send", "MPI_Probe", "MPI_Recv")] == [30, 30, 30]
    lab.run([tool("mpirun", MPIS[0]), "-np", 2, "jsireport", "export", "--mpi", "--format=csv", "-o", "spread",
             "measurement"])
    assert (lab.folder / "spread").read_text() == table

    edges = [row for row in csv.DictReader(export("csv", "--slice=100ms").splitlines()) if row["name"] == "message"]
    assert len({row["slice"] for row in edges}) >= 3 and sum(int(row["count"]) for row in edges) == 30
    graphs = ElementTree.fromstring(export("graphml", "--slice=100ms")).findall("{*}graph")
    assert len(graphs) >= 3
    for graph in graphs:
        nodes = {node.get("id") for node in graph.findall("{*}node")}
        assert all({edge.get("source"), edge.get("target")} <= nodes for edge in graph.findall("{*}edge"))

    lab.run(["jsireport", "export", "--format=folded", "--slice=1s", "-o", "x", "measurement"], status=2)
    assert "cannot write" in lab.run(["jsireport", "export", "-o", "absent/x", "measurement"], status=1).stderr


def test_a_matched_probe_in_mpi4py_has_its_late_sender(lab):
    needs(PYTHON, "-c", "import mpi4py")
    lab.profile(2, "--full", PYTHON, PROGRAMS / "late_sender.py")
    report = lab.report("waits")
    assert (report["matching"]["messages"], report["matching"]["unmatched_sends"]) == (100, 0)
    assert {(wait["pattern"], wait["call"], wait["rank"]) for wait in report["waits"][:2]} == {
        ("late_sender", "MPI_Mprobe", 0), ("late_sender", "MPI_Mprobe", 1)}


def tally(lab, trace):
    """Counts of calls, and the sizes of the messages sent, in otf2-print's listing."""
    text = lab.run(["otf2-print", trace]).stdout
    calls = Counter(re.findall(r'^ENTER .* Region: "(MPI_\w+)"', text, re.M))
    return calls, Counter(re.findall(r"^MPI_I?SEND .* Receiver: (\d+) .* Length: (\d+)", text, re.M))


def test_lammps_has_the_calls_and_messages_that_eztrace_sees(lab):
    melt = Path("/usr/share/lammps/examples/melt/in.melt")
    if not melt.exists():
        pytest.skip("LAMMPS' examples are missing")
    needs("which", "eztrace", "lmp", "otf2-print")
    (lab.folder / "in.melt").write_text(re.sub(r"(?m)^run\s+\d+", "run 50", melt.read_text()))
    lammps = ["lmp", "-in", "in.melt", "-log", "none", "-screen", "none"]
    lab.profile(2, "--full", *lammps)
    lab.run(["jsireport", "export", "--format=otf2", "-o", "trace", "measurement"])
    lab.run([tool("mpirun", "openmpi"), "-np", 2, "eztrace", "-t", "openmpi", *lammps])
    calls, messages = tally(lab, "trace/traces.otf2")
    their_calls, their_messages = tally(lab, "lmp_trace/eztrace_log.otf2")
    for name in "MPI_Send", "MPI_Irecv", "MPI_Wait", "MPI_Sendrecv", "MPI_Allreduce", "MPI_Bcast", "MPI_Barrier":
        assert calls[name] == their_calls[name] > 0, name
    # EZTrace logs no message for MPI_Sendrecv.
    assert not their_messages - messages and sum((messages - their_messages).values()) == calls["MPI_Sendrecv"]
