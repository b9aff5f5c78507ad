"""Samples have Python's frames, between the native ones. JSI_TEST_PYTHON names another Python to try."""
import os

import pytest

import lab as laboratory
from lab import PROGRAMS, by, line_of, paths_in

PYTHON = os.environ.get("JSI_TEST_PYTHON", laboratory.PYTHON)


def test_functions_lines_callbacks_threads_and_the_collector(lab):
    lab.run(["jsirun", "--full", PYTHON, PROGRAMS / "frames.py"])
    report = lab.report("calltree")
    if any("on this kernel" in warning for warning in report["warnings"]):
        pytest.skip("the kernel is too old")
    paths = paths_in(report["tree"])
    heavy, light = (paths["<module>", name, "burn"] for name in ("heavy", "légère"))
    assert 2.4 < heavy["self_s"] / light["self_s"] < 3.8
    assert heavy["location"]["line"] - line_of("frames.py", "# spins") in (0, 1)
    assert paths["<module>", "heavy"]["location"] == {"file": str(PROGRAMS / "frames.py"),
                                                      "line": line_of("frames.py", "# thrice")}
    assert paths["<module>", "rest"]["location"]["line"] == line_of("frames.py", "# sleeps")
    assert paths["<module>", "tidy", "[garbage collection]"]["self_s"] > 0.8 * paths["<module>", "tidy"]["total_s"]
    callback = max((path for path in paths if path[-2:] == ("compare", "burn")), key=lambda path: paths[path]["self_s"])
    assert callback[:2] == ("<module>", "sort") and any(name.startswith("qsort") for name in callback)
    assert by("name", lab.report("hotspots")["functions"])["aside"]["total_s"] > 0.15
    assert not report["warnings"]


def test_a_program_that_takes_the_signal_keeps_it(lab):
    script = ("import signal, time\ngot = []\nsignal.signal(signal.SIGURG, lambda *_: got.append(1))\n"
              "while time.process_time() < 1.5: pass\nprint(len(got))")
    assert lab.run(["jsirun", "--window=100ms/200ms", PYTHON, "-c", script]).stdout == "0\n"
    summary = lab.report("summary")
    assert summary["per_rank"][0]["samples"] > 100 or any("CPU-time timer" in each for each in summary["warnings"])
    assert any("no Python frames" in warning for warning in summary["warnings"])


def test_an_unknown_python_gets_native_frames_and_a_note(lab):
    lab.run(["jsirun", "--full", lab.build("other_python.c", "-rdynamic", compiler="cc")])
    report = lab.report("hotspots")
    assert report["functions"][0]["name"] == "_PyEval_EvalFrameDefault"
    assert any("not one of CPython" in warning for warning in report["warnings"])
