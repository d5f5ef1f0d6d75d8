import numpy as np
import pytest

from tf_fair.data import Schema, Task
from tf_fair.errors import InputError
from tf_fair.models import DELTR, AdversarialFlippedRanker, DirectRanker

BY_VACANCY = Task("grade", "sex", query="vacancy")


def fitted_auc(method, frame, task, **options):
    model = method(Schema.infer(frame, task), hidden_units=[4], **options)
    history = model.fit(frame, validation_data=frame, epochs=2, batch_size=128, verbose=0).history
    assert all(np.isfinite(values).all() for values in history.values())
    return history["val_auc"][-1]


@pytest.mark.slow
@pytest.mark.parametrize("method", [AdversarialFlippedRanker, DELTR])
def test_queries_with_one_item_tied_labels_or_one_group(people, method):
    rows = np.arange(len(people))
    lists = {"lone": rows, "tied": people["grade"], "alike": people["sex"], "mixed": rows // 20}
    kinds = np.resize(list(lists), len(people))
    frame = people.assign(vacancy=[f"{kind} {lists[kind][row]}" for row, kind in enumerate(kinds)])
    frame.loc[:9, "vacancy"] = None
    assert fitted_auc(method, frame, BY_VACANCY, fairness_weight=0.1) > 0.85


@pytest.mark.parametrize("column", ["skill", "grade"], ids=["one-item-each", "tied-within-each"])
def test_queries_without_any_order_are_refused(people, column):
    frame = people.assign(vacancy=people[column].astype(str))
    with pytest.raises(InputError, match="no order to learn"):
        DirectRanker(Schema.infer(frame, BY_VACANCY)).fit(frame)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "scale", "offset"), [(DirectRanker, 1e36, 0), (DirectRanker, 1, 1e12), (DELTR, 5000, -7000)]
)
def test_huge_and_negative_labels(people, method, scale, offset):
    assert (
        fitted_auc(method, people.assign(grade=people["grade"] * scale + offset), Task("grade", "sex")) > 0.85
    )


@pytest.mark.slow
def test_three_groups_in_a_category_column_of_integers(people):
    frame = people.assign(sex=np.resize([3, 10, 20], len(people))).astype({"sex": "category"})
    assert fitted_auc(AdversarialFlippedRanker, frame, Task("grade", "sex")) > 0.85


def test_thirty_rows(model, people):
    assert model.fit(people[:30], validation_data=people, epochs=2, verbose=0).history["val_auc"][-1] > 0.8


def test_the_index_plays_no_part(restart, people):
    expected = restart().fit(people, validation_data=people, verbose=0).history
    for index in (np.random.default_rng(0).permutation(len(people)), people.index % 3):
        frame = people.set_axis(index)
        assert restart().fit(frame, validation_data=frame, verbose=0).history == expected


def test_rows_without_a_label_are_left_out(restart, people):
    gappy = people.assign(grade=people["grade"].mask(people.index < 100))
    assert restart().fit(gappy, verbose=0).history == restart().fit(people[100:], verbose=0).history


def test_rows_without_a_known_group_teach_relevance_alone(model, people):
    frame = people.assign(sex=people["sex"].mask(people.index > 5, "unseen").mask(people.index > 300))
    assert model.fit(frame, validation_data=people, verbose=0).history["val_auc"][0] > 0.85


@pytest.mark.parametrize("column", ["skill", "grade"])
def test_an_infinite_value_is_refused_by_its_place(model, people, column):
    frame = people.assign(**{column: people[column].astype(float).mask(people.index == 4, np.inf)})
    with pytest.raises(InputError, match=f'"{column}" has "inf" in data row 5'):
        model.fit(frame)


def test_no_rows_give_no_scores(model, people):
    assert model.predict(people[:0]).shape == (0,)
