"""Means with 95% confidence intervals, and tables of them."""

import math
import statistics
from collections.abc import Iterable, Sequence

# Student's t at 97.5%, by degrees of freedom. The next smaller entry is used, which errs on the wide side.
STUDENT = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 7: 2.36, 8: 2.31, 9: 2.26, 11: 2.20, 14: 2.14,
           19: 2.09, 29: 2.05, 60: 2.00}


def interval(values: Iterable[float], digits: int = 2) -> str:
    """Each value comes from a run of its own. A single one has no interval."""
    runs = list(values)
    mean = f"{statistics.fmean(runs):.{digits}f}"
    if len(runs) < 2:
        return mean
    factor = STUDENT[max(degrees for degrees in STUDENT if degrees < len(runs))]
    return f"{mean} ± {factor * statistics.stdev(runs) / math.sqrt(len(runs)):.{digits}f}"


def print_table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [heads, *rows]
    widths = [max(map(len, column)) for column in zip(*lines)]
    for line in lines:
        print("  " + "   ".join(cell.ljust(width) for cell, width in zip(line, widths)).rstrip(), flush=True)
