"""Regenerates the tables and toy figures of Cerrato's thesis and of the FairNF workshop paper.

    python benchmarks/reproduce.py --out DIR [--tables NAME ...] [--trials N] [--target-trials N]

It prints Markdown, with the published figures in brackets, and also writes each table to DIR. The same
command resumes after a stop. Use a new DIR once the code or the data have changed.
"""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from reproduction import tables, toys
from reproduction.cells import OUTER_FOLDS, Bench

from tf_fair.errors import DataWarning, InputError

TABLES = {
    "5.5": tables.table_5_5,
    "5.5-gap": tables.classifier_with_gap,
    "workshop-2": tables.workshop_table_2,
    "5.3": tables.table_5_3,
    "5.4": tables.table_5_4,
    "toy-loans": toys.loans,
    "toy-gaussians": toys.gaussians,
    "5.1": tables.section_5_1,
    "queries": tables.many_queries,
    "5.2": tables.table_5_2,
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True, help="keeps searches, tables and figures")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--target-trials", type=int, default=20, help="per fold, for 5.5 and workshop-2")
    parser.add_argument("--trials", type=int, default=4, help="per fold, for the other tables")
    parser.add_argument("--most-steps", type=int, default=2000, help="the longest that a trial trains")
    parser.add_argument(
        "--folds", type=int, choices=range(1, OUTER_FOLDS + 1), default=OUTER_FOLDS, help="how many to run"
    )
    options = parser.parse_args(arguments)
    if min(options.trials, options.target_trials) < 1 or options.most_steps < 4:
        parser.error("a search needs at least 1 trial and 4 steps")
    bench = Bench(options.out, options.trials, options.target_trials, options.most_steps, options.folds)
    for name in options.tables:
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            table = f"## {name}\n\n{TABLES[name](bench)}\n"
        (options.out / f"{name}.md").write_text(table, encoding="utf-8")
        print(table, flush=True)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
