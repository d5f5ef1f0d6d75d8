import numpy as np
import pandas as pd
import pytest

from tf_fair.data import Schema, Task
from tf_fair.errors import InputError
from tf_fair.models import AdversarialClassifier, DirectRanker, FairNF


def labelled(people, values):
    """The label is the band of `skill`, and the index is not the default one."""
    bands = pd.qcut(people["skill"], len(values), labels=False)
    frame = people.assign(hired=np.array(values)[bands]).set_axis(people.index[::-1] * 2)
    return frame, Schema.infer(frame, Task("hired", "sex"))


@pytest.mark.slow
@pytest.mark.parametrize("values", [["no", "yes"], [-1, 2, 7], ["red", "green", "blue"]], ids=str)
def test_it_learns_and_answers_in_the_users_labels(people, values):
    frame, schema = labelled(people, values)
    model = AdversarialClassifier(schema, fairness_weight=0.1)
    model.compile(jit_compile=False)
    model.fit(frame, epochs=2, verbose=0)
    probabilities, labels = model.predict_probabilities(frame), model.predict_labels(frame)
    assert sorted(probabilities.columns) == sorted(values)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    accuracy = (labels == frame["hired"]).mean()
    assert accuracy > 0.9

    measured = model.evaluate(frame, return_dict=True)
    shares = pd.crosstab(frame["sex"], labels, normalize="index")
    assert measured["accuracy"] == pytest.approx(accuracy)
    assert measured["statistical_parity"] == pytest.approx((shares.max() - shares.min()).max())
    assert measured["auc"] > 0.95
    assert ("rnd" in measured) == ("red" not in values)


@pytest.mark.parametrize("values", [[1, 2], [False, True], [-1, 1], [0.5, 1.5]], ids=str)
def test_the_score_is_the_probability_of_the_higher_label(people, values):
    frame, schema = labelled(people, values)
    model = AdversarialClassifier(schema)
    model.head.bias.assign([0.0, 5.0])
    assert model.predict_labels(frame).dtype == frame["hired"].dtype
    assert set(model.predict_labels(frame)) == {values[1]}
    np.testing.assert_allclose(model.predict(frame), model.predict_probabilities(frame)[values[1]], 1e-6)


def test_a_label_of_the_wrong_kind_is_refused(people, schema):
    with pytest.raises(InputError, match="without an order"):
        DirectRanker(labelled(people, ["red", "green", "blue"])[1])
    with pytest.raises(InputError, match="needs classes"):
        FairNF(labelled(people, [0.1, 0.2, 0.3])[1], head="classification")
    with pytest.raises(InputError, match="ranks and has no classes"):
        DirectRanker(schema).predict_labels(people)
