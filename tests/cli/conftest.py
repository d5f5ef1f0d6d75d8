import contextlib
import io
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from tf_fair.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def cli():
    def run(*arguments):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = main(list(map(str, arguments)))
        return Outcome(status, out.getvalue(), err.getvalue())

    return run


@pytest.fixture(scope="session")
def table(people):
    return people.rename(columns={"skill": "âge skill", "job": "class"}).assign(
        id=[f"{n:05d}" for n in people.index]
    )


@pytest.fixture(scope="session")
def csv(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "people.csv"
    table.to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def tuned(cli, csv, tmp_path_factory):
    """A finished search's folder, and what the command printed."""
    folder = tmp_path_factory.mktemp("runs") / "tuned"
    outcome = cli(
        *("tune", csv, "--label", "hired", "--sensitive", "sex", "--max-rnd", 0.3, "--k", 50, "--steps", 200),
        *("--vary", "margin=[1.0, 4.0, 0.5]", "--algorithm", "grid", "--out", folder),
    )
    assert outcome.status == 0, outcome
    return folder, outcome


def _applicants(rows, seed):
    """`vendor` is another system's score, on a scale of its own."""
    random = np.random.default_rng(seed)
    is_male = random.random(rows) < 0.6
    skill, network = random.normal(size=rows), 1.5 * is_male + random.normal(0, 0.5, rows)
    return pd.DataFrame(
        {
            "skill": skill,
            "network": network,
            "years": np.where(random.random(rows) < 0.1, np.nan, random.integers(0, 9, rows)),
            "vendor": 100 * np.exp(skill + network),
            "sex": np.where(is_male, "m", "f"),
            "hired": np.where(skill + network + random.normal(0, 0.5, rows) > 1.5, "yes", "no"),
        }
    )


@pytest.fixture(scope="session")
def applicants():
    return _applicants(12_000, 1)


@pytest.fixture(scope="session")
def newcomers():
    return _applicants(20_000, 2)
