"""The audit from a table to a report."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd

from tf_fair._checks import check_count
from tf_fair._threads import side_by_side
from tf_fair.audit._contents import build_report
from tf_fair.audit._evidence import ModelEvidence
from tf_fair.audit._people import examine_people
from tf_fair.audit.inputs._clicks import learn_bias
from tf_fair.audit.inputs._features import encode_columns
from tf_fair.audit.inputs._rule import check_rule, given_decisions, threshold_rule
from tf_fair.audit.inputs._scores import Unscored, doubt_from_unscored, fill_unscored, read_scores
from tf_fair.audit.leakage._section import leakage_section
from tf_fair.budgets import Budget, Sample
from tf_fair.budgets._people import People, with_people
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._population import Population
from tf_fair.budgets.samples._reading import read_population
from tf_fair.data import Task, fingerprint
from tf_fair.data._frames import Frame, as_frame
from tf_fair.data._messages import flags_spelt, quote
from tf_fair.data._names import as_names, find_columns, get_column
from tf_fair.data.cells._missing import blank
from tf_fair.data.schema._task import Value
from tf_fair.errors import InputError
from tf_fair.metrics._arrays import as_numbers
from tf_fair.report._report import Report

_FLAGS_OF_TRAINING = ("--drop", "--numeric", "--categorical", "--text")


@flags_spelt(lambda flag: None if flag in _FLAGS_OF_TRAINING else flag)
def audit_scores(
    frame: Frame,
    *,
    score: str,
    sensitive: str | Sequence[str] = (),
    label: str | None = None,
    query: str | None = None,
    weight: str | None = None,
    position: str | None = None,
    propensity: str | None = None,
    protected: Value | None = None,
    positive: Value | None = None,
    gain: Literal["linear", "exponential"] | None = None,
    k: int = 500,
    threshold: float | None = None,
    top_k: int | None = None,
    top_share: float | Sequence[float] | None = None,
    high_is_bad: bool = False,
    budget: Budget | None = None,
    features: str | Sequence[str] = (),
    resamples: int = 200,
    seed: int = 0,
    evidence: ModelEvidence | None = None,
    selected: Value | Sequence[Value] = (),
    unscored: Unscored | None = None,
    **people: Unpack[People],
) -> Report:
    """Measures how relevant and how fair some scores are, whichever system gave them.

    Use rows that played no part in making or choosing the scorer.

    Args:
        frame: One row per person.
        score: The column of scores; higher ranks earlier. Or one of decisions.
        sensitive: The column of groups. Several cross into intersections, and each also gets its own table.
        label: The column of outcomes. Without it, relevance and error rates are undefined.
        query: The column that says which rows compete in one list.
        weight: The column that says how much each row counts, as a survey's weights do.
        position: The column that says where each row was shown, if the label is a click. Relevance is then
            corrected for the chance of being seen, which is learned from the scores and `features`.
        propensity: The column of those chances, if you have measured them.
        protected: Makes two groups, this value and the rest.
        positive: The label value that should rank first.
        gain: nDCG's gain, `"linear"` or `"exponential"`. By default it follows the label.
        k: The depth of nDCG, and of the exposure ratio on the first page.
        threshold: Rows with at least this score get the positive decision.
        top_k: The first so many rows of each list get the positive decision.
        top_share: That share of each list does. With several, the limits must hold at each.
        high_is_bad: The positive decision harms the person, so impact ratios compare who is spared it.
        budget: Limits to judge the scores by.
        features: Input columns to probe for the group.
        resamples: How many bootstrap resamples make each interval.
        seed: Fixes the resamples, the random orders and the probes.
        evidence: What else is known about the model.
        selected: The favourable codes, if `score` is a column of decisions.
        unscored: What became of the rows without a score: `"passed-over"`, `"selected"`, or `"left-out"` if
            they were no candidates. By default the figures leave them out, and a proof must hold whichever
            way they went.
        **people: `within`, `person`, `count` and `group_probability` as in `Task`, and `min_group_share` as
            in `Budget`.

    Example:
        >>> frame = pd.DataFrame({"score": range(100), "sex": ["f"] * 50 + ["m"] * 50})
        >>> audit_scores(frame, score="score", sensitive="sex").metrics["rnd"]
        1.0
    """
    frame = as_frame(frame)
    evidence, sensitive, features = evidence or ModelEvidence(), as_names(sensitive), as_names(features)
    check_count("k", k)
    check_count("resamples", resamples, least=20, most=10_000)
    check_count("seed", seed, least=0)
    if budget is not None and evidence.leakage is None:
        budget.check_no_leakage("an audit")
    selection = Selection.of(top_share, top_k)
    check_rule(threshold, selection, evidence.decisions is not None)
    codes = as_names(() if selected is None else selected)
    if codes and (selection is not None or threshold is not None or high_is_bad):
        raise InputError(
            "--selected names the favourable decisions, so leave out --threshold, --top-k, --top-share and "
            "--high-is-bad."
        )
    if evidence.baseline_scores is None and evidence.baseline_decisions is not None:
        raise InputError("`baseline_decisions` needs `baseline_scores` too.")
    find_columns(frame, features)
    if positive is not None and label is None:
        raise InputError("--positive names a value of the label, so it needs --label too.")
    if label is None and (position, propensity) != (None, None):
        raise InputError("--position and --propensity correct clicks, so name the clicks with --label.")
    task = Task(
        label,
        sensitive,
        protected=protected,
        positive=positive,
        query=query,
        high_is_bad=high_is_bad,
        weight=weight,
        position=position,
        propensity=propensity,
        gain=gain if label is not None else None,
        missing=evidence.schema.task.missing if evidence.schema else (),
        group_probability=people.get("group_probability"),
    )
    task, budget = with_people(task, budget, **people)
    score_header, *headers = find_columns(frame, [score, *task.target_columns])
    if score_header in headers:
        raise InputError(f"Column {quote(score_header)} is named twice. Give each flag its own column.")
    column = frame[score_header]
    own_scores = read_scores(column, codes)
    if np.isnan(own_scores).all():
        raise InputError(f"No row has a value in {quote(score)}, so there is nothing to audit.")
    empty = int(np.isnan(own_scores).sum())
    own_scores = fill_unscored(own_scores, unscored, threshold)
    is_scored = ~np.isnan(own_scores)

    read = partial(read_population, frame, task, budget=budget, schema=evidence.schema)
    population = read(keep=is_scored, position_bias=evidence.position_bias)
    if position is not None and propensity is None and evidence.position_bias is None:
        rows = frame.iloc[population.rows]
        blocks = encode_columns(rows, evidence.schema, features).values()
        shown = blank(get_column(rows, position), task.missing)
        population = read(
            keep=is_scored, position_bias=learn_bias(population, shown, own_scores[population.rows], blocks)
        )
    if empty:
        fate = f"counted as {str(unscored).replace('-', ' ')}" if is_scored.all() else "left out"
        note = f"Rows {fate} because {quote(score)} is empty: {empty:,}."
        population = replace(population, notes=(note, *population.notes))

    ties_by_row = evidence.ties_by_row

    def decided(given: Any, name: str, decisions: Any = None, thresholds: Any = None) -> Sample:
        scores = as_numbers(population.align(given, name), name)
        ranked = Sample.of(population, scores, k=k, resamples=resamples, seed=seed)
        ranked = ranked.as_served() if ties_by_row else ranked
        if decisions is not None:
            return ranked.deciding(
                given_decisions(population, decisions, name.replace("scores", "decisions"))
            )
        if selection is not None:
            stored = () if thresholds is None else tuple(map(float, thresholds))
            return Rule(selection, stored, ties_by_lot=not ties_by_row).cut(ranked)
        stored_as = np.asarray((column if name == "scores" else given)[:0]).dtype
        rule = threshold_rule(scores, threshold, stored_as if stored_as.kind == "f" else np.dtype(float))
        return ranked if rule is None else rule.cut(ranked)

    sample = decided(own_scores, "scores", evidence.decisions, evidence.thresholds)
    if codes and sample.cuts:
        wording = f"{quote(score)} at {' or '.join(map(quote, codes))}"
        sample = sample.deciding(replace(sample.cuts[0], rule=wording))
    rivals = {
        "baseline": (evidence.baseline_scores, evidence.baseline_decisions, evidence.baseline_thresholds),
        "with_group": (evidence.with_group_scores, evidence.with_group_decisions, None),
    }
    samples = {"scores": sample} | {
        name: decided(scores, f"{name}_scores", *rule)
        for name, (scores, *rule) in rivals.items()
        if scores is not None
    }
    if population.has_estimated_groups and "baseline" in samples:
        sample = samples["scores"] = sample.after(samples["baseline"])
    if unscored is None and not is_scored.all() and budget is not None and budget.needs_proof:
        everyone = read(position_bias=population.position_bias)
        doubt = doubt_from_unscored(budget, sample, everyone, own_scores[everyone.rows])
        evidence = replace(evidence, unproven=evidence.unproven or doubt)
    setup = {
        **_describe_rows(frame, population, score, task),
        "selected": list(codes),
        "unscored": unscored,
        "top_share": list(selection.shares) if selection else [],
        "top_k": top_k,
        "resamples": resamples,
        "seed": seed,
    }
    entries, evidence = examine_people(frame, task, score, sample, budget, evidence, features)
    with side_by_side(1) as thread:
        probed = thread.submit(leakage_section, frame, population, sample, features, evidence, k, seed)
        return build_report(population, samples, budget, evidence, setup, probed, entries)


def _describe_rows(frame: pd.DataFrame, population: Population, score: str, task: Task) -> dict[str, Any]:
    roles = ("sensitive", "label", "query", "weight", "position", "propensity", "within", "person", "count")
    columns = {"score": score} | {role: getattr(task, role) for role in roles}
    names = [name for value in columns.values() if value is not None for name in as_names(value)]
    names = list(as_names([*names, *task.group_columns]))
    label = population.label
    return {
        **columns,
        "group_probability": dict(task.group_probability),
        "label_kind": label and label.kind,
        "positive": label.classes[1] if label and label.kind == "binary" else None,
        "gain": label and label.gain,
        "rows": len(population.rows),
        "unknown_rows": population.groups.sizes[-1],
        "queries": population.query_count if columns["query"] is not None else None,
        "fingerprint": fingerprint(frame[find_columns(frame, names)]),
    }
