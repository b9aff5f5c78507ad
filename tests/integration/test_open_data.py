"""What scripts and other tools get: the reader library, Cube files, loop trees with their messages, and slices."""
import csv
import os
import re
import struct
import tarfile
from collections import Counter
from xml.etree import ElementTree

import pytest

import small_reader
from lab import BUILD, PROGRAMS, PYTHON, ROOT, by, counted, json_lines, line_of, paths_in

STEPS = 20
PYTHON_PATH = {"PYTHONPATH": f"{BUILD}/lib/jsi/python", "PYTHONDONTWRITEBYTECODE": "1"}


def record(lab, scenes="ring", ranks=3, options="--full"):
    lab.profile(ranks, options, lab.build("regular.c"), scenes)


def script(lab, text, status=0):
    return lab.run(["/usr/bin/python3", "-c", f"import jsi, json\nrun = jsi.open('measurement')\n{text}"],
                   status=status, **PYTHON_PATH)


def test_python_reads_what_the_program_did(lab):
    record(lab)
    got, = json_lines(script(lab, """
import os
os.chdir("/")
events, sent = run.events().data_frame(), [m for m in run.messages(rank=1) if m.direction == jsi.records.SENT]
print(json.dumps({
    "ranks": [(each.rank, each.ended) for each in run.ranks],
    "events": int((events.name == "MPI_Sendrecv").sum()),
    "same": [list(each[:-1]) for each in run.events()] == [list(row) for row in run.events().array().tolist()],
    "sent": [(each.peer, each.tag, each.bytes) for each in sent],
    "stack": [(frame.name, frame.line) for frame in run.stack(sent[0].frame)],
    "summed": sum(each.calls for each in run.call_sums(2) if each.name == "MPI_Allreduce"),
    "mpi_s": int(run.epochs(0).array()["mpi_ns"].sum()) / 1e9,
    "sampled": "main" in {each.name for each in run.samples()},
    "summary": run.report("summary", ranks=0), "warnings": run.warnings}))""").stdout)
    assert got["ranks"] == [[rank, "finalized"] for rank in range(3)]
    assert (got["events"], got["same"], got["summed"], got["sampled"]) == (3 * STEPS, True, STEPS, True)
    assert got["sent"] == [[2, 2 * step, 100 + 8 * step] for step in range(STEPS)]
    assert [name for name, _ in got["stack"]] == ["MPI_Sendrecv", "ring", "main"]
    assert got["stack"][0][1] == line_of("regular.c", "100 + 8 * step")
    assert got["summary"] == lab.report("summary", "--ranks=0", of=lab.folder / "measurement")
    assert got["mpi_s"] == pytest.approx(got["summary"]["per_rank"][0]["mpi_s"], abs=1e-3)


def test_warnings_come_one_by_one(lab):
    lab.synthesize("--ranks=8", "--length=2s")
    os.truncate(lab.folder / "measurement/node0.jsi", (lab.folder / "measurement/node0.jsi").stat().st_size - 10)
    got, = json_lines(script(lab, "print(json.dumps({'all': run.warnings}))").stdout)
    assert len(got["all"]) > 1 and set(got["all"]) <= set(lab.report("summary")["warnings"])


@pytest.mark.parametrize("mistake, words", [
    ("jsi.open('nowhere')", "nowhere"), ("run.events(rank=7)", "rank 7 has no data"),
    ("run.report('sumary')", "Did you mean summary"), ("run.report('comm', ranks='x')", "--ranks cannot be 'x'"),
    ("events = run.epochs(); run.close(); next(events)", "closed")])
def test_a_mistake_is_an_exception_and_prints_nothing(lab, mistake, words):
    lab.synthesize("--ranks=2")
    done = script(lab, f"try:\n    {mistake}\nexcept jsi.read.Error as error:\n    print(error)")
    assert words in done.stdout and not done.stderr


def test_the_examples_find_the_pause(lab):
    record(lab)
    lab.run(["cmake", "--install", BUILD, "--prefix", "moved here"])
    (lab.folder / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.20)
        project(mine C)
        find_package(jsi REQUIRED)
        add_executable(by_cmake {ROOT}/examples/quiet_links.c)
        target_link_libraries(by_cmake jsi::read)""")
    lab.run(["cmake", "-G", "Ninja", "-B", "mine", f"-DCMAKE_PREFIX_PATH={lab.folder}/moved here"])
    lab.run(["cmake", "--build", "mine"])
    lab.run(["sh", "-c",
             f'eval cc {ROOT}/examples/quiet_links.c -o by_pkg_config "$(pkg-config --cflags --libs jsi-read)"'],
            PKG_CONFIG_PATH=f"{lab.folder}/moved here/lib/pkgconfig")
    for program in "mine/by_cmake", "./by_pkg_config":
        assert float(re.search(r"rank 1 sent nothing to rank 2 for (\S+) s", lab.run([program]).stdout)[1]) >= 0.4
    assert "nowhere" in lab.run(["mine/by_cmake", "nowhere"], status=1).stderr
    table = lab.run(["/usr/bin/python3", ROOT / "examples/call_tails.py", "measurement"], **PYTHON_PATH).stdout
    count, *_, longest_ms = map(float, re.search("MPI_Sendrecv(.*)", table)[1].split())
    assert count == 3 * STEPS and longest_ms >= 200
    exported = lab.run(["nm", "-D", "--defined-only", "-j", BUILD / "lib/libjsi-read.so"]).stdout.split()
    assert set(exported) == set(re.findall(r"\b(jsi_read_\w+)\(", (ROOT / "include/jsi/read.h").read_text()))


def test_a_reader_written_from_the_manual_gets_the_counts(lab):
    record(lab, "ring,everyone", options="")
    counts = small_reader.call_counts(lab.runs()[0])
    assert (counts["MPI_Sendrecv"], counts["MPI_Allreduce"]) == (3 * 3 * STEPS, 3 * STEPS)
    for run in {file.parent for file in (ROOT / "tests/measurements").rglob("*.jsi")}:
        calls = counted(lab.report("summary", of=run))
        assert small_reader.call_counts(run) == {name: count for name, (count, _) in calls.items() if count}


def nodes_in(node):
    return [node, *(inner for child in node["children"] for inner in nodes_in(child))]


def values_of(progression):
    return range(progression["first"], progression["last"] + 1, progression["stride"] or 1)


@pytest.mark.parametrize("scenes, groups", [
    ("ring,everyone", [[0, 1, 2, 3, 4]]), ("ring,chain", [[1, 2, 3], [0], [4]]), ("funnel", [[1, 2, 3, 4], [0]])])
def test_the_loop_tree_gives_back_every_pair(lab, scenes, groups):
    record(lab, scenes, ranks=5)
    trees, messages, sizes = lab.report("structure")["trees"], Counter(), Counter()
    assert [tree["ranks"] for tree in trees] == groups
    sent = [each for tree in trees for node in nodes_in(tree["tree"]) for each in node["messages"]
            if each["direction"] == "sent"]
    for each in sent:
        for rank in each["ranks"]:
            offsets = each["peer_offsets"]
            for peer in [(rank + offset) % 5 for offset in values_of(offsets)] if offsets else [each["peer"]]:
                messages[rank, peer] += each["count"]
                sizes[rank, peer] += each["bytes"]
    assert {pair: (messages[pair], sizes[pair]) for pair in messages} == {
        (pair["src"], pair["dst"]): (pair["messages"], pair["bytes"]) for pair in lab.report("comm")["pairs"]}
    if "ring" in scenes:
        assert (values_of(sent[0]["tags"]), values_of(sent[0]["sizes"]), values_of(sent[0]["peer_offsets"])) == (
            range(0, 2 * STEPS, 2), range(100, 100 + 8 * STEPS, 8), range(1, 2))


def read_cube(path):
    """Each metric's values by call path and rank, and its title."""
    with tarfile.open(path) as tar:
        files = {member.name: tar.extractfile(member).read() for member in tar}
    anchor = ElementTree.fromstring(files["anchor.xml"])
    regions = {region.get("id"): region.findtext("name") for region in anchor.iter("region")}
    ranks = [int(group.findtext("rank")) for group in anchor.iter("locationgroup")]

    def paths(node, above):
        return [above, *(path for child in node for path in paths(child, (*above, regions[child.get("calleeId")])))]
    call_paths, values, titles = paths(anchor.find("program/cnode"), ()), {}, {}
    for metric in anchor.iter("metric"):
        index, data = files[f"{metric.get('id')}.index"], files[f"{metric.get('id')}.data"]
        name = metric.findtext("uniq_name")
        assert (index[:18], data[:10]) == (b"CUBEX.INDEX\1\0\0\0\0\0\1", b"CUBEX.DATA")
        rows = struct.iter_unpack(f"<{len(ranks)}{'d' if metric.findtext('dtype') == 'DOUBLE' else 'Q'}", data[10:])
        values[name] = {(call_paths[node], rank): value
                        for (node,), row in zip(struct.iter_unpack("<i", index[22:]), rows)
                        for rank, value in zip(ranks, row)}
        titles[name] = metric.findtext("disp_name")
    return values, titles


@pytest.mark.parametrize("options", ["--full", "--sample-ranks=0 --window=50ms/100ms"])
def test_a_cube_has_the_totals_of_the_call_tree_and_the_waits(lab, options):
    record(lab, "ring,funnel", options=options)
    lab.run(["jsireport", "export", "--format=cube", "-o", "run.cubex", "measurement"])
    values, titles = read_cube(lab.folder / "run.cubex")
    tree, waits = lab.report("calltree"), lab.report("waits")
    assert sum(values["time"].values()) == pytest.approx(tree["time_s"])
    for path, node in paths_in(tree["tree"]).items():
        assert sum(values["time"].get((path, rank), 0) for rank in range(3)) == pytest.approx(node["self_s"], abs=1e-8)
    names = {"late_sender": "mpi_latesender", "wait_at_nxn": "mpi_wait_nxn", "late_receiver": "mpi_latereceiver"}
    assert {"late_sender", "wait_at_nxn"} <= by("pattern", waits["patterns"]).keys()
    for pattern, name in names.items():
        for rank in range(3):
            assert sum(value for (_, owner), value in values[name].items() if owner == rank) == pytest.approx(
                sum(each["time_s"] for each in waits["waits"]
                    if (each["pattern"], each["rank"]) == (pattern, rank)), abs=1e-6)
    send = ("main", "funnel", "MPI_Send")
    assert [(values["visits"][send, rank], values["bytes"][send, rank]) for rank in range(3)] == [
        (0, 0), (STEPS, 10 * STEPS), (STEPS, 20 * STEPS)]
    assert ("estimated" in titles["mpi_latesender"]) == (options != "--full") and "estimated" in titles["comp"]


def test_a_cube_has_python_frames(lab):
    lab.profile(2, "--full", PYTHON, PROGRAMS / "late_sender.py")
    lab.run(["jsireport", "export", "--format=cube", "-o", "run.cubex", "measurement"])
    assert any("merge" in path for path, _ in read_cube(lab.folder / "run.cubex")[0]["comp"])


@pytest.mark.parametrize("length_ms, step_ms", [(100, 25), (30, 100), (70, 30)])
def test_a_call_counts_in_every_slice_in_which_it_ends(lab, length_ms, step_ms):
    record(lab, ranks=2)

    def rows(*options):
        lab.run(["jsireport", "export", "--format=csv", *options, "-o", "out.csv", "measurement"])
        return [row for row in csv.DictReader((lab.folder / "out.csv").open()) if row["name"] == "MPI_Allreduce"]
    ends_ms = [float(row["end_s"]) * 1e3 for row in rows() if row["kind"] == "call"]
    found = Counter()
    for row in rows(f"--slice={length_ms}ms", f"--slice-step={step_ms}ms"):
        found[round(float(row["start_s"]) * 1e3)] += int(row["count"])
    assert +found == Counter(start for end in ends_ms for start in range(0, int(end) + 1, step_ms)
                             if end < start + length_ms)
    assert "1/100" in lab.run(["jsireport", "export", "--format=csv", "--slice=1s", "--slice-step=1ms", "-o", "x",
                               "measurement"], status=2).stderr


def test_scaling_has_each_run_s_factors(lab):
    for ranks in 1, 2:
        record(lab, ranks=ranks, options=f"--full -o of{ranks}")
    small, large = lab.report("scaling", "--weak", "of1", of="of2")["runs"]
    own = lab.report("efficiency", of="of2")
    for factor in "parallel", "load_balance", "communication", "serialisation", "transfer", "mpi", "openmp":
        assert large[factor] == own[factor]
    assert large["global"] == pytest.approx(large["parallel"] * large["computation"]) and small["computation"] == 1
    assert re.search(r"\n +transfer +[\d.]+ +[\d.]+\n", lab.run(["jsireport", "scaling", "of1", "of2"]).stdout)


@pytest.mark.parametrize("options", ["--full --collect_pthread", "--window=15ms/30ms --budget=off"])
def test_threads_waits_are_found_with_their_callers(lab, options):
    waited = json_lines(lab.run(["jsirun", *options.split(), "--", lab.build("locks.c", compiler="cc")]).stdout)
    found = lab.report("locks")
    sites = {(site["function"], site["kind"]): site for site in found["sites"] if site["time_s"] > 0.1}
    assert sites.keys() == {(each["function"], each["kind"]) for each in waited}
    for each in waited:
        assert sites[each["function"], each["kind"]]["time_s"] == pytest.approx(each["waited_s"], rel=0.25, abs=0.2)
    assert sites["update_table", "mutex"]["location"]["line"] == line_of("locks.c", '"mutex"')
    assert len({row["thread"] for row in found["threads"]}) == 3
