"""How long are the slowest calls of each MPI function, against its median?   usage: call_tails.py MEASUREMENT"""
import sys

import jsi

with jsi.open(sys.argv[1]) as run:
    calls = run.events().data_frame()
    calls["ms"] = (calls.end_ns - calls.begin_ns) / 1e6
    print(calls.groupby("name").ms.describe(percentiles=[0.5, 0.99])[["count", "50%", "99%", "max"]].to_string())
    for warning in run.warnings:
        print("warning:", warning, file=sys.stderr)
