"""Calls from mpi4py carry their Python file, function and line."""
import re
import shutil

import pytest

from lab import PROGRAMS, PYTHON, eventually, job, line_of, needs

SCRIPT = PROGRAMS / "callers.py"


@pytest.fixture(autouse=True)
def mpi4py():
    needs(PYTHON, "-c", "import mpi4py")


def test_sites_are_python_lines_even_where_the_script_is_gone(lab):
    script = shutil.copy(SCRIPT, lab.folder / "python3 é.py")
    lab.profile(2, "--full", PYTHON, script)
    script.unlink()
    report = lab.report("comm")
    assert not [warning for warning in report["warnings"] if "no names" in warning]

    def calls_at(comment):
        location = {"file": str(script), "line": line_of(SCRIPT, comment)}
        sites = [site for site in report["sites"] if site["location"] == location]
        return {site["function"].split(".")[-1] for site in sites}, sum(site["count"] for site in sites)

    assert calls_at("# thrice") == ({"<module>"}, 6)
    assert calls_at("# once") == calls_at("# in a handler") == ({"<module>"}, 2)
    assert calls_at("# shared") == ({"meet"}, 4)
    assert calls_at("# threaded") == ({"chatter"}, 200)
    assert calls_at("# method")[0] == {"swap"}
    callers = re.findall(r"joined .*\n +meet at .*\n +<module> at .*:(\d+) ", lab.records(0, "--backtrace"))
    assert list(map(int, callers)) == [line_of(SCRIPT, "# first caller"), line_of(SCRIPT, "# second caller")]


def test_status_shows_the_line_of_a_call_that_has_not_returned(lab):
    lab.start(job(2, "--sample-ranks=none", PYTHON, SCRIPT, "stall"))

    def lines():
        status = lab.report_so_far("status") or {"per_rank": []}
        return [(rank["location"] or {}).get("line") for rank in status["per_rank"]]

    eventually(lambda: lines() == [line_of(SCRIPT, "# stalled")] * 2)
