"""The call tree, rows that can be told apart, and names that outlast a rebuild."""
import shutil

import pytest

from lab import by, eventually, job, kill_job, line_of, paths_in


def test_the_c_library_is_charged_to_its_caller_and_sleep_and_calls_are_leaves(lab):
    lab.profile(1, "--full", lab.build("callers.c"), "leaves")
    report = lab.report("calltree")
    paths = paths_in(report["tree"])
    printing, rest = (next(node for path, node in paths.items() if path[0] == "main" and path[-1] == name)
                      for name in ("print_numbers", "rest"))
    assert printing["self_s"] > 0.9 * printing["total_s"] > 0.3
    assert by("name", rest["children"])["[asleep]"]["self_s"] > 0.25
    assert rest["location"]["line"] == line_of("callers.c", "rests")
    assert any(path[-2:] == ("meet", "MPI_Barrier") for path in paths)
    observed_s = sum(node["self_s"] for node in paths.values())
    assert observed_s + report["unobserved_s"] == pytest.approx(report["time_s"], rel=1e-4)
    assert report["time_s"] == pytest.approx(lab.report("hotspots")["time_s"], rel=1e-4)
    charged_s, own_s = (by("name", lab.report("hotspots", *options)["functions"])["print_numbers"]["self_s"]
                        for options in ([], ["--runtime"]))
    assert charged_s > 0.3 and own_s < 0.2 * charged_s


def test_the_tree_can_be_turned_cut_and_sorted(lab):
    lab.profile(1, "--full", lab.build("callers.c"), "leaves")
    roots = by("name", lab.report("calltree", "--bottom-up")["tree"])
    assert [caller["name"] for caller in roots["[asleep]"]["children"]][0] == "rest"
    assert [root["name"] for root in lab.report("calltree", "--filter", " MEET ")["tree"]] == ["meet"]
    callers = lab.report("calltree", "--filter=meet", "--bottom-up", "--lines", "--sort=Name")["tree"][0]["children"]
    lines = [line_of("callers.c", f"{which} meeting") for which in ("first", "second")]
    assert [caller["location"]["line"] for caller in callers] == lines
    assert all(len(node["children"]) <= 1 for node in paths_in(lab.report("calltree", "--top=1")["tree"]).values())
    assert "total, self, name" in lab.run(["jsireport", "calltree", "--sort=size", "measurement"], status=2).stderr
    labels = [site["label"] for site in lab.report("comm")["sites"] if site["call"] == "MPI_Barrier"]
    assert sorted(int(label.rsplit(":")[-1].rstrip(")")) for label in labels) == lines


def test_large_frames_reach_main_and_never_through_the_wrong_caller(lab):
    lab.profile(1, "--full", lab.build("callers.c"), "large_frames")
    lab.run(["jsireport", "export", "--format=folded", "-o", "folded", "measurement"])
    rows = [line.rsplit(" ", 1) for line in (lab.folder / "folded").read_text().splitlines()]
    assert not [stack for stack, _ in rows if "left" in stack and "right" in stack]
    times = [(int(time), ";main;" in stack) for stack, time in rows if "long_one_work" in stack]
    assert sum(time for time, whole in times if whole) > 0.8 * sum(time for time, _ in times)


def test_callers_that_take_turns_above_a_large_frame_are_not_guessed(lab):
    lab.profile(1, "--full", lab.build("callers.c"), "shared_large_frame")
    report = lab.report("calltree")
    wrong_s = sum(node["self_s"] for path, node in paths_in(report["tree"]).items()
                  if {"from_left", "right_work"} <= set(path) or {"from_right", "left_work"} <= set(path))
    assert wrong_s < 0.15 * report["time_s"]


def test_a_polling_loop_does_not_take_the_share_of_the_work(lab):
    lab.profile(2, "--full", lab.build("callers.c"), "polling")
    assert by("name", lab.report("hotspots", "--ranks=0")["functions"])["work"]["self_s"] > 0.12


def test_a_stripped_program_has_a_row_for_each_function_and_site(lab):
    lab.profile(1, "--full", lab.build("callers.c", "-s"), "leaves")
    assert lab.report("calltree")["tree"][0]["name"] == "main"
    assert len([row for row in lab.report("hotspots")["functions"] if row["name"].startswith("[callers+0x")]) >= 3
    labels = [site["label"] for site in lab.report("comm")["sites"]]
    assert len(set(labels)) == len(labels)
    assert "do not strip" in lab.run(["jsireport", "hotspots", "measurement"]).stdout


def names_and_lines(lab):
    return {(row["name"], line["location"]["line"]) for row in lab.report("hotspots")["functions"]
            for line in row["lines"] if line["location"]}


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_names_outlive_a_rebuild_and_are_kept_once(lab, flags):
    program = shutil.copy(lab.build("steps.c", *flags), lab.folder / "app")
    for _ in range(2):
        lab.profile(2, "--full", program, 40, 5)
    before = names_and_lines(lab)
    shutil.copy(lab.build("two_kernels.c"), program)
    assert "heavy" in dict(before) and names_and_lines(lab) == before
    kept, = (lab.folder / "measurement").glob(".symbols-*")
    assert kept.stat().st_mode & 0o777 == 0o600

    kept.write_bytes(kept.read_bytes()[:-1])
    assert "heavy" not in dict(names_and_lines(lab))
    assert any("has changed" in warning for warning in lab.report("hotspots")["warnings"])


@pytest.mark.parametrize("name, search_path", [("./libaside.so", "/nowhere"), ("libaside.so", "/nowhere:")])
def test_a_library_keeps_its_names_when_the_program_leaves_its_folder(lab, name, search_path):
    flags = "-shared", "-fPIC", "-Wl,--build-id=none"
    (lab.folder / "case").mkdir()
    shutil.copy(lab.build("wandering.c", "-DLIBRARY", *flags), lab.folder / "libaside.so")
    shutil.copy(lab.build("steps.c", *flags), lab.folder / "case/libaside.so")
    lab.profile(1, "--full", lab.build("wandering.c"), name, "case", LD_LIBRARY_PATH=search_path)
    assert lab.report("hotspots")["functions"][0]["name"] == "compute_elsewhere"


def test_a_killed_job_keeps_its_names_too(lab):
    program = shutil.copy(lab.build("steps.c"), lab.folder / "app")
    running = lab.start(job(1, "--full", program, 100000, 5))
    eventually(lambda: "heavy" in by("name", (lab.report_so_far("hotspots") or {"functions": []})["functions"]))
    kill_job(running)
    program.unlink()
    assert "heavy" in dict(names_and_lines(lab))


def test_no_symbols_are_kept_unless_wanted(lab):
    lab.profile(1, "--no-keep-symbols", lab.build("steps.c"), 40, 5)
    assert list((lab.folder / "measurement").iterdir()) == lab.runs()
