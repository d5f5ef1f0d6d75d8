import keras
import keras_tuner
import numpy as np
import pytest
import tensorflow as tf

from tf_fair.errors import InputError
from tf_fair.metrics import Budget
from tf_fair.models import METHODS, DirectRanker, FairnessTerm
from tf_fair.models._building import fit_options
from tf_fair.tuning import FairHyperModel, search
from tf_fair.tuning._spaces import Range


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_every_method_has_spaces_that_build_it_and_numbers_that_need_no_new_graph(schema, method):
    budget = Budget(max_parity=0.1) if method == "classifier" else Budget(max_rnd=0.1)
    options = {"budget": budget, "settings": {"couplings": 2} if method == "fairnf" else {}}
    assert (
        FairHyperModel(schema, method, space="thesis", **options).build(keras_tuner.HyperParameters()).method
        == method
    )
    made, stand_ins = FairHyperModel(schema, method, **options), set()
    ranges = {name: one for name, one in made.space.by_method[method].items() if isinstance(one, Range)}
    for end in ("low", "high"):
        hp = made.space.point(method, {name: getattr(one, end) for name, one in ranges.items()})
        with made.graphs.standing_in_for(made.build(hp)) as stand_in:
            stand_ins.add(stand_in)
    assert len(stand_ins) == 1


def test_only_counts_are_searched_in_whole_numbers(schema):
    hp = keras_tuner.HyperParameters()
    FairHyperModel(schema, space={"fairness_weight": (0, 1), "steps": (10.0, 90.0)}).declare_hyperparameters(
        hp
    )
    assert hp.values == {"method": "adversarial", "fairness_weight": 0.5, "steps": 30}


def test_the_thesis_space_is_its_table(schema):
    hp = keras_tuner.HyperParameters()
    FairHyperModel(schema, "adversarial", space="thesis").declare_hyperparameters(hp)
    space = {one.name: one for one in hp.space}
    assert space["fairness_weight"].values == [0.1, 1, 2, 5, 10, 100]
    assert (space["steps"].min_value, space["steps"].max_value) == (500, 10_000)
    assert {"[5, 5]", "[100, 100]"} <= set(space["hidden_units"].values)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "earlier", "later"),
    [
        ("adversarial", {"fairness_weight": 9.0, "learning_rate": 0.03}, {"fairness_weight": 0.5}),
        ("constrained", {"margin": 2.0, "regularization": 9.0}, {"margin": 0.5, "max_rnd": 0.2}),
    ],
)
def test_a_reused_graph_gives_what_a_fresh_one_does(hypermodel, halves, method, earlier, later):
    options = {"budget": Budget(max_rnd=0.1), "settings": {"noise": "fresh"}, "space": {}}
    made = hypermodel(method, **options)

    def fit(model):
        model.fit(halves[0], **fit_options(model, {"steps": 50}, ()))

    with made.graphs.standing_in_for(made.build_method(method, earlier)) as first:
        fit(first)
    fresh, reused = (made.build_method(method, later) for _ in range(2))
    with made.graphs.standing_in_for(reused) as second:
        fit(second)
    fit(fresh)
    assert second is first
    np.testing.assert_array_equal(reused.predict(halves[1]), fresh.predict(halves[1]))


class Silence(FairnessTerm):
    """Drives every score to zero."""

    def __init__(self, weight):
        super().__init__()
        self.weight = weight

    def penalty(self, batch, outputs, model):
        return self.weight * tf.reduce_mean(tf.square(outputs.logits))


class Silenced(FairHyperModel):
    def build(self, hp):
        model = super().build(hp)
        model.add_term(Silence(hp.Choice("silence", [0.0, 1000.0])))
        return model


@pytest.mark.slow
def test_a_search_trains_what_a_subclass_builds_and_varies_what_it_declares(hypermodel, halves, tmp_path):
    made = hypermodel("direct-ranker", Silenced, space={})
    result = search(made, *halves, directory=tmp_path, algorithm="grid")
    assert result.trials["silence"].tolist() == [0, 1000]
    loud, silent = (result.model(trial).predict(halves[1]).std() for trial in (0, 1))
    assert silent < loud / 10


class Quiet(DirectRanker):
    """A user's method, which keeps `fairness_weight` in Python and does not record it."""

    def __init__(self, schema, *, fairness_weight=0.0, **options):
        super().__init__(schema, **options)
        self.add_term(Silence(fairness_weight))

    @classmethod
    def search_space(cls, schema, budget):
        return {"fairness_weight": [0.0, 1000.0]}


@pytest.mark.slow
def test_a_users_class_brings_its_space_and_shares_no_graph_that_holds_its_weight(
    hypermodel, halves, tmp_path
):
    result = search(hypermodel(Quiet, space="default"), *halves, directory=tmp_path, algorithm="grid")
    assert result.trials["method"].tolist() == ["Quiet"] * 2
    assert type(result.model()) is Quiet
    loud, silent = (result.model(trial).predict(halves[1]).std() for trial in (0, 1))
    assert silent < loud / 10


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.add_term(Silence(1.0)),
        lambda model: setattr(model.encoder, "trainable", False),
        lambda model: setattr(model.head, "list_size", 4),
        lambda model: model.compile(keras.optimizers.SGD()),
    ],
)
def test_a_model_that_was_changed_after_its_build_has_no_stand_in(hypermodel, change):
    made = hypermodel()
    model = made.build(keras_tuner.HyperParameters())
    change(model)
    with made.graphs.standing_in_for(model) as trained:
        assert trained is model


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (keras_tuner.BayesianOptimization, {"max_trials": 2}),
        (keras_tuner.Hyperband, {"max_epochs": 2, "factor": 2}),
    ],
)
def test_a_stock_tuner_finds_and_reloads_the_best_model(hypermodel, halves, tmp_path, kind, options):
    made = hypermodel()
    tuner = kind(made, made.objective, seed=1, directory=tmp_path, **options)
    stop = keras.callbacks.EarlyStopping("val_objective", mode="max", patience=2)
    trained = set()
    note = keras.callbacks.Callback()
    note.set_model = lambda model: trained.add(model)
    tuner.search(halves[0], validation_data=halves[1], callbacks=[stop, note], verbose=0)
    assert len(trained) == 1, "The trials should share one graph."
    found = tuner.get_best_models()[0].evaluate(halves[1], return_dict=True)
    expected = (found["ndcg@50"] + 1 - found["rnd"] + 1 - found["gpa"]) / 3
    assert tuner.oracle.get_best_trials()[0].score == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "adverserial"}, "`method` must be one of"),
        ({"settings": {"code_count": 4}}, 'no setting "code_count"'),
        ({"space": {"steps": (9, 3)}}, "rising"),
        ({"space": {"steps": [9]}, "settings": {"steps": 3}}, "both fixed and varied"),
        ({"budget": {"max_rnd": 0.1}}, "must be a Budget"),
        ({"space": "paper"}, "`space` must be one of"),
    ],
)
def test_bad_arguments_name_the_fix(schema, options, message):
    with pytest.raises(InputError, match=message):
        FairHyperModel(schema, **options)
