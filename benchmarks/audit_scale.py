"""Times a whole audit, intervals and both report files included, at a million rows and a tenth of that.

    python benchmarks/audit_scale.py [--rows N] [--case NAME ...] [--json]

Each audit runs in a fresh process, so that its peak memory is its own. The exit status is 1 if an audit
passes a minute or 2 GB, or if ten times the rows cost over twenty times the time or added memory.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd

from tf_fair.audit import audit_scores

CASES = {
    "one-list": {"label": "hired", "sensitive": "sex"},
    "intersections": {"label": "hired", "sensitive": ["sex", "region"]},
    "queries": {"label": "grade", "sensitive": "sex", "query": "vacancy"},
    "real-labels": {"label": "merit", "sensitive": "sex"},
}
MOST_SECONDS = 60
MOST_MEGABYTES = 2000
MOST_GROWTH = 20


def applicants(rows: int) -> pd.DataFrame:
    """Made-up people in 2 x 6 groups and lists of about 50, with a score that favours one sex."""
    rng = np.random.default_rng(0)
    merit, is_female = rng.normal(size=rows), rng.random(rows) < 0.4
    return pd.DataFrame(
        {
            "score": merit + rng.normal(size=rows) - 0.3 * is_female,
            "merit": merit,
            "hired": merit > 0.8,
            "grade": np.digitize(merit, [-1, 0, 1, 2]),
            "sex": pd.Categorical.from_codes(is_female.astype(int), ["male", "female"]),
            "region": pd.Categorical.from_codes(rng.integers(6, size=rows), list("ABCDEF")),
            "vacancy": rng.integers(rows // 50, size=rows),
        }
    )


def peak_megabytes() -> float:
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e6


def audit_and_save(frame: pd.DataFrame, case: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        audit_scores(frame, score="score", threshold=1.0, **CASES[case]).save(directory)


def measure(case: str, rows: int) -> dict[str, float]:
    audit_and_save(applicants(500), case)  # Imports cost the same at any size, and would hide the growth.
    idle, frame = peak_megabytes(), applicants(rows)
    started, cpu_started = time.perf_counter(), time.process_time()
    audit_and_save(frame, case)
    return {
        "rows": rows,
        "seconds": time.perf_counter() - started,
        "cpu_seconds": time.process_time() - cpu_started,
        "peak_megabytes": peak_megabytes(),
        "added_megabytes": peak_megabytes() - idle,
    }


def compare_sizes(case: str, rows: int) -> dict:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        small, large = pool.map(measure, [case, case], [rows // 10, rows])
    time_growth = large["cpu_seconds"] / small["cpu_seconds"]
    memory_growth = large["added_megabytes"] / max(small["added_megabytes"], 1)
    within_limits = large["seconds"] < MOST_SECONDS and large["peak_megabytes"] < MOST_MEGABYTES
    return {
        "small": small,
        "large": large,
        "time_growth": time_growth,
        "memory_growth": memory_growth,
        "passed": within_limits and max(time_growth, memory_growth) < MOST_GROWTH,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--case", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    results = {case: compare_sizes(case, options.rows) for case in options.case}
    if options.json:
        print(json.dumps(results, indent=2))
    else:
        for case, result in results.items():
            large = result["large"]
            print(
                f"{case:14} {large['rows']:,} rows: {large['seconds']:.1f} s "
                f"({large['cpu_seconds']:.1f} s of CPU), {large['peak_megabytes']:.0f} MB; "
                "against a tenth of the rows, "
                f"{result['time_growth']:.1f} x the time and {result['memory_growth']:.1f} x the added memory"
            )
    return 0 if all(result["passed"] for result in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
