"""How many rows `monitor` takes to notice a broken limit, and how often it raises a false alarm.

    python benchmarks/monitor_delay.py delay [--logs 21]
    python benchmarks/monitor_delay.py false-alarms [--logs 21] [--cases rows persons]

`delay` uses only what release 0.2.0 has, so `PYTHONPATH=../release` measures that release on the same logs.

The scorer is a formula, so the truth is known: the top 10% of men are selected, women at a stated ratio of
that, and the limit is 0.8. A log gains 500 rows a day.
"""

import argparse
import json
from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy import special

from tf_fair.audit import audit_scores
from tf_fair.budgets import Budget
from tf_fair.budgets._selection import Selection
from tf_fair.data import Schema, Task
from tf_fair.monitoring import monitor

SHARE, LIMIT, BEFORE, AFTER = 0.1, 0.8, 0.9, 0.7
THRESHOLD = special.ndtri(1 - SHARE)
ROWS_A_DAY, LONGEST = 500, 400_000
# The share of women, and the good rows before the fall.
DELAYS = [(0.5, 0), (0.15, 0), (0.5, 50_000)]
CONFIDENCES = (0.5, 0.95)
CASES = ("rows", "persons", "counts", "strata", "estimated")
# Neither version raises an alarm unless the whole log, or else a later stretch, is so many standard errors
# past the limit. That spares most calls.
WHOLE_FLOOR, LATER_FLOOR = 3.1, 3.6


def draw(rows, ratio, women, random):
    is_female = random.random(rows) < women
    return people(is_female, random.normal(size=rows), SHARE * np.where(is_female, ratio, 1), random)


def people(is_female, luck, rates, random):
    skill = luck + THRESHOLD - special.ndtri(1 - rates)
    hired = skill + random.normal(size=len(skill)) > 1
    day = np.arange(len(skill)) // ROWS_A_DAY
    return pd.DataFrame({"skill": skill, "sex": np.where(is_female, "f", "m"), "hired": hired, "day": day})


def launch(training):
    """A run that keeps the limit, with these rows as its past."""
    training, budget = training[["skill", "sex", "hired"]], Budget(min_impact_ratio=LIMIT)
    report = audit_scores(
        training,
        score="skill",
        sensitive="sex",
        label="hired",
        budget=budget,
        threshold=THRESHOLD,
        resamples=50,
    )
    model = SimpleNamespace(
        schema=Schema.infer(training, Task("hired", "sex")),
        predict=lambda frame: frame["skill"].to_numpy(),
        is_classifier=False,
        selection=Selection.of(SHARE),
        thresholds=np.array([THRESHOLD]),
    )
    return SimpleNamespace(model=model, report=report)


def checks(first, last, growth) -> Iterator[int]:
    """The log's sizes at which it is checked, in whole days."""
    days = np.unique(np.geomspace(first, last, int(np.log(last / first) / np.log(growth)) + 1) // ROWS_A_DAY)
    return (int(day) * ROWS_A_DAY for day in days)


def could_alarm(log):
    days = log.assign(selected=log["skill"] >= THRESHOLD).groupby(["day", "sex"])["selected"]
    hits, rows = (days.agg(how).unstack(fill_value=0)[::-1].cumsum() + 0.5 for how in ("sum", "size"))
    rates = hits / rows
    errors = np.log(LIMIT * rates["m"] / rates["f"]) / np.sqrt(((1 - rates) / hits).sum(axis=1))
    return errors[0] > WHOLE_FLOOR or errors.max() > LATER_FLOOR


def delay(women, good_rows, seed, run):
    random = np.random.default_rng([seed, good_rows])
    log = pd.concat(
        [draw(good_rows, BEFORE, women, random), draw(LONGEST, AFTER, women, random)], ignore_index=True
    )
    log = log.drop(columns="hired").assign(day=np.arange(len(log)) // ROWS_A_DAY)
    for rows in checks(2000, LONGEST, 1.1):
        seen = log[: good_rows + rows]
        if could_alarm(seen) and monitor(run, seen, time="day").to_dict()["limits"][0]["alarm"]:
            return rows
    return np.inf


def at_the_limit(case, rows, random):
    """A log whose ratio is exactly the limit, the keywords that read it, and the same people one to a row."""
    if case == "persons":
        # Each comes back at any later time, and with nearly the same score.
        who = random.integers(0, rows // 3, rows)
        is_female, luck = (random.random(rows) < 0.3)[who], random.normal(size=rows)[who]
        luck = 0.95 * luck + np.sqrt(1 - 0.95**2) * random.normal(size=rows)
        return people(is_female, luck, SHARE * np.where(is_female, LIMIT, 1), random).assign(who=who), {
            "person": "who"
        }
    if case == "strata":
        # Women mostly apply where few are selected, so the ratio is far under the limit when pooled.
        is_female = random.random(rows) < 0.3
        is_hard = random.random(rows) < np.where(is_female, 0.8, 0.3)
        rates = np.where(is_hard, 0.5, 1.5) * SHARE * np.where(is_female, LIMIT, 1)
        return people(is_female, random.normal(size=rows), rates, random).assign(job=is_hard), {
            "within": "job"
        }
    if case == "estimated":
        chance = random.beta(0.25, 0.6, rows)
        is_female = random.random(rows) < chance
        log = people(is_female, random.normal(size=rows), SHARE * np.where(is_female, LIMIT, 1), random)
        return log.assign(chance=chance), {"group_probability": {"f": "chance"}}
    log = draw(rows, LIMIT, 0.3, random)
    if case == "counts":
        # Rounded around the threshold, so that nobody crosses it.
        return log.assign(skill=THRESHOLD + (np.floor((log["skill"] - THRESHOLD) * 8) + 0.5) / 8), {
            "count": "people"
        }
    return log, {}


def alarms_in(case, seed, rows):
    """The confidences at which the growing log ever raises an alarm. A flaw shows sooner at the lower."""
    random = np.random.default_rng([seed, CASES.index(case)])
    run = launch(draw(6000, LIMIT, 0.3, random) if case == "persons" else at_the_limit(case, 6000, random)[0])
    (log, keywords), alarmed = at_the_limit(case, rows, random), set()
    for size in checks(2 * ROWS_A_DAY, rows, 2):
        seen = log[:size].value_counts().rename("people").reset_index() if case == "counts" else log[:size]
        seen = seen.drop(columns="sex") if case == "estimated" else seen
        for confidence in CONFIDENCES:
            if not monitor(run, seen, time="day", confidence=confidence, **keywords).alarm:
                break
            alarmed.add(confidence)
    return alarmed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["delay", "false-alarms"])
    parser.add_argument("--logs", type=int, default=21)
    parser.add_argument("--rows", type=int, default=16_000, help="The length of a log without a fault.")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    options = parser.parse_args()
    for women, good_rows in DELAYS if options.what == "delay" else ():
        run = launch(draw(10_000, BEFORE, women, np.random.default_rng(0)))
        delays = [delay(women, good_rows, seed + 1, run) for seed in range(options.logs)]
        quartiles = np.quantile(delays, [0.25, 0.5, 0.75], method="nearest").tolist()
        print(json.dumps({"women": women, "good_rows": good_rows, "quartiles": quartiles}), flush=True)
    for case in options.cases if options.what == "false-alarms" else ():
        found = [alarms_in(case, seed, options.rows) for seed in range(options.logs)]
        alarmed = {confidence: sum(confidence in one for one in found) for confidence in CONFIDENCES}
        print(json.dumps({"case": case, "logs": options.logs, "ever_alarmed": alarmed}), flush=True)


if __name__ == "__main__":
    main()
