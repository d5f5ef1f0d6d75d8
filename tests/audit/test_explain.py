import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tf_fair.audit import explain_scores
from tf_fair.audit.reasons import _explain
from tf_fair.data import Schema, Task
from tf_fair.errors import InputError


def numbers(columns, rows=12):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns)).astype("float32")).add_prefix(
        "x"
    )
    frame = frame.assign(y=np.arange(rows) % 2, group=np.arange(rows) // 2 % 2)
    return frame, Schema.infer(frame, Task("y", "group"))


def tangled(inputs):
    points = np.column_stack(list(inputs.values())).astype(float)
    return np.tanh(points.sum(axis=1)) + points.max(axis=1) * points[:, 0]


def attributions(result):
    return result.filter(like="attribution_").to_numpy()


@pytest.fixture(scope="module")
def staff():
    frame = pd.DataFrame(
        {
            "yearly pay": [123456789, 30000, 40000, None],
            "rôle": ["chef", "cook", "cook", None],
            "joined": ["2020-01-01", "2021-06-01", "2022-01-01", None],
            "y": [1, 0, 1, 0],
            "group": list("aabb"),
        },
        index=[7, 7, 3, 1],
    )
    return frame, Schema.infer(frame, Task("y", "group"))


def staff_score(inputs):
    return (
        2.0 * (inputs["rôle"] == "chef") + (inputs["yearly pay"] > 50000) - 0.5 * (inputs["joined"] < "2021")
    )


def test_few_columns_get_the_mean_over_all_orders():
    frame, schema = numbers(4)
    person, expected = schema.inputs(frame[:1]), np.zeros(4)
    for order in itertools.permutations(range(4)):
        current = schema.inputs(schema.reference_row())
        for column in order:
            before = tangled(current)
            current[f"x{column}"] = person[f"x{column}"]
            expected[column] += (tangled(current) - before)[0] / 24
    np.testing.assert_allclose(attributions(explain_scores(tangled, frame, schema))[0], expected)


def test_sampled_orders_are_exact_for_interactions_of_two_columns():
    frame, schema = numbers(15)
    zeros = {column.name: 0 for column in schema.features}
    result = explain_scores(lambda x: x["x0"] * x["x9"] + 3 * x["x4"], frame, schema, reference=zeros)
    expected = np.zeros((len(frame), 15))
    expected[:, 0] = expected[:, 9] = frame.x0 * frame.x9 / 2
    expected[:, 4] = 3 * frame.x4
    np.testing.assert_allclose(attributions(result), expected, atol=1e-6)


@settings(max_examples=10)
@given(st.integers(1, 25), st.integers(0, 100))
def test_attributions_add_up_and_ignore_the_other_rows(columns, seed):
    frame, schema = numbers(columns)
    result = explain_scores(tangled, frame, schema, seed=seed)
    np.testing.assert_allclose(result.score, tangled(schema.inputs(frame)))
    np.testing.assert_allclose(result.reference_score, tangled(schema.inputs(schema.reference_row()))[0])
    np.testing.assert_allclose(
        attributions(result).sum(axis=1), result.score - result.reference_score, atol=1e-12
    )
    pd.testing.assert_frame_equal(explain_scores(tangled, frame[5:6], schema, seed=seed), result[5:6])


def test_the_model_is_called_in_bounded_chunks(monkeypatch):
    frame, schema = numbers(12)
    whole, sizes = explain_scores(tangled, frame, schema), []
    monkeypatch.setattr(_explain, "_CELLS_PER_CALL", 12 * 50)
    chunked = explain_scores(lambda x: sizes.append(len(x["x0"])) or tangled(x), frame, schema)
    assert max(sizes) <= 50
    pd.testing.assert_frame_equal(chunked, whole)


def test_reasons_use_the_users_names_and_units(staff):
    result = explain_scores(staff_score, *staff)
    assert result.index.tolist() == [7, 7, 3, 1]
    assert result.raised_by.iloc[0] == (
        'rôle is "chef" (reference "cook"): +2; yearly pay is 123456789 (reference 40000): +1'
    )
    assert result.lowered_by.tolist() == [
        'joined is "2020-01-01" (reference "2021-06-01"): -0.5',
        "",
        "",
        'joined is empty (reference "2021-06-01"): -0.5',
    ]
    assert ";" not in explain_scores(staff_score, *staff, reasons=1).raised_by.iloc[0]


def test_another_person_can_be_the_reference(staff):
    frame, schema = staff
    result = explain_scores(staff_score, frame, schema, reference=frame[:1])
    assert attributions(result).tolist()[:2] == [[0, 0, 0], pytest.approx([-1, -2, 0.5])]


def test_a_table_without_rows_gives_the_columns_alone(staff):
    frame, schema = staff
    assert explain_scores(staff_score, frame[:0], schema).shape == (0, 7)


@pytest.mark.parametrize(
    ("score", "options", "message"),
    [
        (staff_score, {"reference": {"role": "chef"}}, 'Did you mean "rôle"'),
        (staff_score, {"reference": pd.DataFrame({"x": [1, 2]})}, "one row"),
        (lambda x: x["yearly pay"], {}, "missing or infinite"),
        (lambda x: np.ones((3, 2)), {}, "one score for each"),
    ],
)
def test_bad_input_names_its_cause(staff, score, options, message):
    with pytest.raises(InputError, match=message):
        explain_scores(score, *staff, **options)
