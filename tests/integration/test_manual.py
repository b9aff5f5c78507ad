"""`jsirun --check`, the man pages, the completion, and the manual's commands and links."""
import os
import re
import shutil

import pytest

from lab import BUILD, MPIS, ROOT, by, needs

MADE = BUILD / "manual/made"


def checked(lab, jsirun="jsirun"):
    """Each subject's verdicts, and the whole text."""
    text = lab.run([jsirun, "--check"]).stdout
    found = {}
    for verdict, subject in re.findall(r"^(ok|missing) +(.{16})", text, re.M):
        found.setdefault(subject.strip(), []).append(verdict)
    return found, text


def test_check_covers_each_subject_and_gives_a_remedy_for_what_is_missing(lab):
    found, text = checked(lab)
    assert found["MPI"].count("ok") == len(MPIS)
    assert {"perf", "sampling rate", "OMPT", "OpenCL", "CUDA"} <= set(found)
    assert any(name.startswith("PAPI") for name in found)
    assert len(re.findall(r"^missing .*\n {26}\S", text, re.M)) == text.count("\nmissing ")
    assert not (lab.folder / "measurement").exists()


def test_check_notices_parts_that_an_installation_lacks(lab):
    for part in "bin/jsirun", "lib/jsi/libjsi-preload.so":
        (lab.folder / part).parent.mkdir(parents=True)
        shutil.copy(BUILD / part, lab.folder / part)
    found, text = checked(lab, lab.folder / "bin/jsirun")
    assert set(found["MPI"] + found["PAPI"] + found["OMPT"]) == {"missing"} and "libpapi-dev" in text


@pytest.mark.parametrize("program", ["jsirun", "jsireport", "jsiread"])
def test_a_man_page_has_every_option_and_command_of_the_help(lab, program):
    needs("man", "--version")
    shown = lab.run(["man", "--warnings", "-l", MADE / f"{program}.1"], MANWIDTH="500", LC_ALL="C")
    assert "troff" not in shown.stderr
    help_text = lab.run([program, "--help"]).stdout
    commands = re.findall(r"^  ([a-z]+) +[A-Z]", help_text, re.M)
    help_text += "".join(lab.run([program, command, "--help"]).stdout for command in commands)
    wanted = set(re.findall(r"--[a-z-]+[a-z]|JSI_\w+", help_text)) - {"--help", "--version"}
    assert wanted and not [word for word in [*wanted, *commands] if word not in shown.stdout]


@pytest.mark.parametrize("typed, offered", [
    ("jsirun --sam", "--sample-ranks"),
    ("jsirun --no-prom", "--no-promote"),
    ("jsirun --select = r", "random rotate"),
    ("jsirun --select s", "stride similar"),
    ("jsirun --full -- mkfi", "mkfifo"),
    ("jsirun -- ./app --sam", ""),
    ("jsireport an", "anomalies"),
    ("jsireport anomalies --fa", "--fail-on"),
    ("jsireport summary --fa", ""),
    ("jsireport summary --format =", "text json csv"),
    ("jsiread --ba", "--backtrace"),
])
def test_completion(lab, typed, offered):
    script = '. "$0/$1"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); "_$1"; echo "${COMPREPLY[@]}"'
    assert set(lab.run(["bash", "-c", script, MADE, *typed.split()]).stdout.split()) == set(offered.split())


def test_the_tutorial_leads_from_the_slow_run_to_its_cause(lab):
    """What the reports say of times depends on the machine's load, so this checks what does not: that each command
    works, where the samples fall, and how the atoms are shared."""
    if not shutil.which("lmp") or "openmpi" not in MPIS:
        pytest.skip("Debian's LAMMPS, which uses Open MPI, is not installed")
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.M | re.S)
    script = "".join(blocks)
    assert "run           1500" in script
    done = lab.run(["bash", "-e", "-c", script.replace("run           1500", "run           100")], status=None)
    assert done.returncode == 0 or "D3 was missing" in done.stderr, done.stderr
    computing = [row for row in lab.report("hotspots", of="slow")["functions"] if row["kind"] != "call"]
    assert "PairLJCut::compute" in " ".join(row["name"] for row in computing[:3])
    assert by("name", lab.report("summary", of="fixed")["calls"])["MPI_Send"]["count"] > 0
    slow, fixed = (int(re.search(r"Nlocal: .* ave +(\d+) max", (lab.folder / f"{run}.log").read_text())[1])
                   for run in ("slow", "fixed"))
    assert slow > 7000 and fixed < 5500


def test_the_readmes_commands_work(lab):
    """What they find depends on the machine's load. tests/package checks that, and runs those that install."""
    if 0 not in os.sched_getaffinity(0) or "openmpi" not in MPIS:
        pytest.skip("the example needs Open MPI and CPU 0")
    shutil.copy(lab.build(ROOT / "examples/heat.c", "-lm"), lab.folder / "heat")
    commands = re.findall(r"^    \$ ((?:mpirun|jsireport) .*)", (ROOT / "README.md").read_text(), re.M)
    done = lab.run(["bash", "-e", "-c", "\n".join(commands)], status=None)
    assert len(commands) == 5 and (done.returncode == 0 or "D3 was missing" in done.stderr), done.stderr
    assert [rank["cpus"] for rank in lab.report("summary", of="pinned")["per_rank"]] == [[0], [0]]
    assert "diffuse" in by("name", lab.report("hotspots")["functions"])


def test_every_link_of_the_manual_leads_somewhere():
    def anchors(page):
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
                for title in re.findall(r"^#+ (.*)", page.read_text(), re.M)}

    pages, linked = [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")], set()
    for page in pages:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / path).resolve() if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {path}#{anchor}"
            linked |= {target} if page.name == "README.md" else set()
    assert set(pages[1:]) <= linked
