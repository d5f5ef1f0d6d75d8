import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import tf_fair
from tf_fair import Budget, Task
from tf_fair.audit import ModelEvidence, audit_scores
from tf_fair.audit.leakage._strongest import Strongest
from tf_fair.budgets.samples._bootstrap import Estimate
from tf_fair.errors import DataWarning, InputError
from tf_fair.models import AdversarialClassifier, FairNF, load_model, save_model
from tf_fair.tuning._objective import Objective, Scale

TASK, BUDGET = Task("hired", "sex"), Budget(max_leakage=0.65)


def applicants(rows, seed):
    """`network` tells the sex with an AUC of 0.92, and helps to get hired. `skill` tells nothing of it."""
    random = np.random.default_rng(seed)
    is_male, skill = random.random(rows) < 0.6, random.normal(size=rows)
    network = is_male + random.normal(0, 0.5, rows)
    hired = skill + 1.5 * network + random.normal(0, 0.5, rows) > 1.2
    return pd.DataFrame(
        {"skill": skill, "network": network, "sex": np.where(is_male, "m", "f"), "hired": hired.astype(int)}
    )


KNOWN, NEW = applicants(5000, 0), applicants(3000, 1)


def read_by_trees(transform, column):
    trees = HistGradientBoostingClassifier(random_state=0).fit(transform(KNOWN), KNOWN[column])
    return roc_auc_score(NEW[column], trees.predict_proba(transform(NEW))[:, 1])


@pytest.fixture(scope="module")
def hidden(tmp_path_factory):
    return tf_fair.tune(KNOWN, TASK, out=tmp_path_factory.mktemp("hidden") / "run", budget=BUDGET, trials=1)


@pytest.mark.slow
def test_a_search_hides_the_group_from_an_outsider_and_keeps_the_label(hidden):
    assert hidden.model.method == "adversarial"
    assert read_by_trees(hidden.transform, "sex") <= hidden.report.metrics["leakage"] + 0.02 <= 0.67
    assert read_by_trees(hidden.transform, "hired") > 0.8
    assert hidden.model.predict(NEW).tolist() == hidden.transform(NEW)["z0"].tolist()
    assert hidden.search.axes[1] == "leakage"
    assert 0.45 < hidden.search.trials["leakage"].item() < 0.65
    assert (hidden.report.to_dict()["budget"]["status"], hidden.budget) == ("met", BUDGET)


@pytest.mark.slow
def test_monitor_and_compare_say_that_they_do_not_judge_it(hidden):
    for found in (tf_fair.monitor(hidden, NEW), tf_fair.compare(hidden, hidden, NEW, resamples=20)):
        assert found.to_dict()["limits"] == []
        assert "The limit on leakage is not" in str(found.to_dict())


@pytest.mark.slow
def test_a_method_that_hides_nothing_misses_the_limit_and_is_not_exported(hidden, tmp_path):
    with pytest.warns(DataWarning, match="judged by --max-leakage, but not trained for it"):
        run = tf_fair.train(KNOWN, like=hidden, method="direct-ranker", out=tmp_path / "run")
    assert run.report.metrics["leakage"] > 0.75
    with pytest.raises(InputError, match="The budget was missed"):
        run.export(tmp_path / "served")


@pytest.mark.parametrize(("leakage", "status"), [(0.6, "met"), (0.7, "missed"), (None, "missed")])
def test_beside_a_proven_limit_the_budget_is_at_best_met(leakage, status):
    report = audit_scores(
        NEW[["skill", "sex"]],
        score="skill",
        sensitive="sex",
        top_share=0.4,
        budget=Budget(max_leakage=0.65, min_impact_ratio=0.6),
        resamples=20,
        evidence=ModelEvidence(leakage=Strongest(Estimate(leakage, reason="Too few."), "trees", "f")),
    )
    judged = report.to_dict()["budget"]
    assert (judged["status"], judged["proven"]) == (status, False)
    assert [one["proven"] for one in judged["limits"]] == [True, None]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "settings"),
    [(FairNF, {"couplings": 1, "head": "classification"}), (AdversarialClassifier, {"fairness_weight": 0.0})],
)
def test_the_term_alone_hides_the_group_and_is_stored(hidden, tmp_path, kind, settings):
    model = kind(hidden.model.schema, max_leakage=0.65, **settings)
    model.fit(KNOWN, epochs=2, steps_per_epoch=256, verbose=0)
    save_model(model, tmp_path / "model")
    represent = load_model(tmp_path / "model").represent
    assert len(np.unique(represent(KNOWN).round(4), axis=0)) <= 64
    assert read_by_trees(represent, "sex") < 0.65 < 0.75 < read_by_trees(represent, "hired")


def test_a_trial_that_leaks_loses_even_where_a_proof_will_mend_the_other_limits():
    budget = Budget(max_leakage=0.65, max_rnd=0.1, confidence=0.9)
    judge = Objective.create(None, budget, 500, for_classifiers=False).within(budget, solves=True)
    figures, scale = {"auc": 0.9, "ndcg@500": 0.9, "rnd": 0.11}, Scale(0.2)
    assert judge(figures | {"leakage": 0.64}, scale) > 0 > judge(figures | {"leakage": 0.66}, scale)
    assert judge(figures, scale) < 0


@pytest.mark.parametrize("value", [0.5, 0.05, 1, True, "0.65", float("nan")])
def test_the_limit_is_an_auc_above_a_guess(value):
    with pytest.raises(InputError, match="is a probe's AUC"):
        Budget(max_leakage=value)


def test_it_is_refused_where_it_has_no_meaning(tmp_path):
    job = {"out": tmp_path / "run", "budget": BUDGET}
    evidence = ModelEvidence(representation=KNOWN[["skill"]])
    with pytest.raises(InputError, match="an audit has scores alone"):
        audit_scores(KNOWN, score="skill", sensitive="sex", budget=BUDGET, evidence=evidence)
    with pytest.raises(InputError, match="`adjust` has scores alone"):
        tf_fair.adjust(KNOWN, TASK, score="skill", **job)
    with pytest.raises(InputError, match="`alternatives` has scores alone"):
        tf_fair.alternatives(KNOWN, TASK, top_share=0.2, **job)
    with pytest.raises(InputError, match="leave --remedy out"):
        tf_fair.train(KNOWN, TASK, remedy="training", **job)
    with pytest.raises(InputError, match="does not hide the group"):
        tf_fair.train(
            KNOWN, TASK, remedy="estimate", **job | {"budget": Budget(max_leakage=0.6, max_rnd=0.1)}
        )
    with pytest.raises(InputError, match="--max-leakage needs each person's group"):
        BUDGET.check_measurable(Task("hired", group_probability={"f": "skill"}))
    with pytest.raises(InputError, match="never proven"):
        Budget(max_leakage=0.6, confidence=0.95)
