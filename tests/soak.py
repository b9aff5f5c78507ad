"""Short runs at a high sampling rate, killed at random, of programs that use dlopen, threads, exceptions and fork.

    JSI_BUILD=build python3 tests/soak.py [RUNS [SEED]]

A run that is left alone must succeed, one that is killed must end, and whatever was written must open undamaged.
"""
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from os import kill
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "integration"))
from lab import MPIS, Lab, descendants, job, kill_job  # noqa: E402


def any_command(lab, chance):
    mpi = chance.choice(MPIS)
    options = "--period=100us " + chance.choice(["--full", "--full --backtrace", "--window=20ms/50ms --budget=off"])
    scene = chance.choice(["loader_and_threads", "children", "exceptions", "threads"])
    if scene == "exceptions":
        program = [lab.build("throwing.cc", mpi=mpi)]
    elif scene == "threads":
        program = [lab.build("traffic.c", "-w", mpi=mpi), scene]
    else:
        program = [lab.build("habits.c", "-DWITH_MPI", mpi=mpi), scene]
    confined = [lab.build("confine.c", compiler="cc"), "no_perf"] if chance.random() < 0.25 else []
    return [*confined, *job(chance.choice([1, 2]), options, *program, mpi=mpi)]


def soak_once(lab, chance):
    running = lab.start(any_command(lab, chance))
    fate = chance.choice(["left alone", "all killed", "one killed", "one terminated"])
    if fate != "left alone":
        while running.poll() is None and "jsirun: tracing" not in running.err.read_text():
            time.sleep(0.01)
        time.sleep(chance.random() * 0.5)
    ranks = descendants(running.pid)
    if fate == "all killed":
        kill_job(running)
    elif fate != "left alone" and ranks:
        with suppress(ProcessLookupError):
            kill(ranks[-1], signal.SIGKILL if fate == "one killed" else signal.SIGTERM)
    status = running.wait(60)
    errors = running.err.read_text() + running.out.read_text()
    assert status == 0 or fate != "left alone", errors
    assert not any(words in errors for words in ("Segmentation", "Bus error", "Aborted", "jsirun: warning")), errors
    if not any(file.stat().st_size for file in (lab.folder / "measurement").rglob("*.jsi")):
        assert fate != "left alone"
        return f"{fate} before anything was written"
    summary = lab.report("summary")
    assert summary["complete"] or fate != "left alone", summary["warnings"]
    assert not any("damage" in warning or "decoded" in warning for warning in summary["warnings"]), summary["warnings"]
    for command in "hotspots", "anomalies", "status":
        lab.report(command)
    return fate


def main(runs=200, seed=1):
    fates = Counter()
    for number in range(seed, seed + runs):
        lab = Lab(Path(tempfile.mkdtemp(prefix="jsi-soak-")))
        try:
            fates[soak_once(lab, random.Random(number))] += 1
            shutil.rmtree(lab.folder)
        except Exception as error:
            fates["FAILED"] += 1
            print(f"seed {number}, kept in {lab.folder}: {error!r}", flush=True)
        finally:
            lab.stop_jobs()
    print(dict(fates))
    return fates["FAILED"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
