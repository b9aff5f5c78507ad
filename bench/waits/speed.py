#!/usr/bin/env python3
"""speed.py BIN_DIR [STEPS]: how fast `jsireport waits` reads a full trace, beside `otf2-print --silent` on its export.

The trace is that of two ranks of tests/programs/delays.c, which send every kind of message with no computing."""
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[2] / "tests/programs/delays.c"


def measure(title: str, command: list[str], calls: int) -> None:
    began = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    wall_s = time.monotonic() - began
    if status:
        sys.exit(f"{command} failed")
    print(f"{title:22} {wall_s:6.2f} s {usage.ru_utime + usage.ru_stime:6.2f} s of CPU "
          f"{calls / wall_s / 1e6:6.2f} million events/s {usage.ru_maxrss / 1024:5.0f} MiB")


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    os.environ["PATH"] = f"{Path(sys.argv[1]).resolve()}:{os.environ['PATH']}"
    steps = sys.argv[2] if len(sys.argv) > 2 else "10000"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        subprocess.run(["mpicc", "-O2", "-g", str(PROGRAM), "-o", "delays"], check=True)
        subprocess.run(["mpirun", "-np", "2", "jsirun", "--full", "--", "./delays", "mixed", steps], check=True,
                       capture_output=True)
        wrote = subprocess.check_output("jsireport export --format=otf2 -o trace measurement".split(), text=True)
        calls = int(re.findall(r"([\d,]+) calls", wrote)[0].replace(",", ""))
        print(wrote, end="")
        for threads in "12":
            measure(f"waits --threads={threads}", ["jsireport", "waits", "--threads", threads, "measurement"], calls)
        measure("otf2-print --silent", ["otf2-print", "--silent", "trace/traces.otf2"], calls)


if __name__ == "__main__":
    main()
