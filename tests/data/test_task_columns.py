"""Weights, positions, propensities, gain, declared missing values and directions."""

import dataclasses
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tf_fair.data import Schema, Task, split, usable_rows
from tf_fair.data.schema._splits import is_labelled
from tf_fair.errors import DataWarning, InputError

pytestmark = pytest.mark.filterwarnings("error::tf_fair.errors.DataWarning")

CLICKS = Task("y", "g", query="q", weight="w", position="at", propensity="p")


def log(**columns):
    usual = {"x": [3, 1, 4, 1, 5, 9], "y": [1, 0, 0, 0, 1, 0], "g": list("abbaab"), "q": [1, 1, 1, 2, 2, 2]}
    return pd.DataFrame(
        usual | {"w": [1, 2, 0, 1, 1, 1], "at": [1, 2, 3] * 2, "p": [1, 0.5, 0.2] * 2} | columns
    )


def test_targets_carry_the_further_columns_and_still_unpack_into_three():
    schema = Schema.infer(log(), CLICKS)
    assert [column.name for column in schema.features] == ["x"]
    targets = pickle.loads(pickle.dumps(schema.targets(log()))).take(np.array([2, 1]))
    labels, groups, queries = targets
    assert (labels.tolist(), groups.tolist(), queries.tolist()) == ([0, 0], [1, 1], [0, 0])
    assert (targets.weights.tolist(), targets.positions.tolist()) == ([0, 2], [2, 1])
    assert targets._replace(queries=None).propensities.tolist() == [0.2, 0.5]


def test_a_table_without_them_gets_a_warning():
    with pytest.warns(DataWarning, match='no column "at"'):
        assert Schema.infer(log(), CLICKS).targets(log().drop(columns="at")).positions is None


@pytest.mark.parametrize(
    ("shown", "expected"), [([0, 1, 2], [1, 2]), ([1, 2, 5], [1, 4]), ([2, 3, 4], [2, 3])]
)
def test_positions_count_from_the_top_that_training_saw(shown, expected):
    frame = log(at=shown * 2)
    schema = Schema.from_dict(json.loads(json.dumps(Schema.infer(frame, CLICKS).to_dict())))
    assert schema.targets(frame[1:3]).positions.tolist() == expected


def test_a_click_without_a_position_is_no_label():
    frame = log(at=[1, None, 3, 1, 2, 3])
    targets = Schema.infer(frame, CLICKS).targets(frame)
    assert (targets.positions[1], np.isnan(targets.labels[1])) == (-1, True)
    with pytest.warns(DataWarning, match='1 of 6 rows, which have no "at"'):
        assert usable_rows(frame, CLICKS).index.tolist() == [0, 2, 3, 4, 5]
    assert len(usable_rows(frame, CLICKS, keep_unlabelled=True)) == 6
    assert is_labelled(frame, CLICKS).tolist() == [True, False, True, True, True, True]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"w": [1, -1, 1] * 2}, '"-1" in data row 2.*weight of 0 or more'),
        ({"w": [1, None, 1] * 2}, "every row needs a weight"),
        ({"w": [1, np.inf, 1] * 2}, "infinite"),
        ({"w": 0}, "Every weight"),
        ({"at": [1, 2, -1] * 2}, "whole number from 0"),
        ({"at": [1, 1.5, 2] * 2}, "whole number"),
        ({"at": [1, 2, 10**6] * 2}, "10,000"),
        ({"at": [1, 0, 0] * 2}, "never shown"),
        ({"p": [1, 0.5, 0] * 2}, "above 0 and at most 1"),
        ({"p": [1, 2, 3] * 2}, "inverse"),
    ],
)
def test_values_out_of_range_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        Schema.infer(log(**columns), CLICKS)


@pytest.mark.parametrize("labels", [[0, 0, 0, 1.5, 7.25, 24], [0, 0, 0, 1, 7, 24], [0, 0, 0, 0, 3, 10]])
def test_amounts_get_linear_gain_unless_told_otherwise(labels):
    with pytest.warns(DataWarning, match="--gain exponential"):
        assert Schema.infer(log(y=labels), CLICKS).label.gain == "linear"
    for gain in ("linear", "exponential"):
        assert Schema.infer(log(y=labels), dataclasses.replace(CLICKS, gain=gain)).label.gain == gain


def test_a_gain_that_cannot_apply_is_refused():
    with pytest.raises(InputError, match="from 0 to 30"):
        Schema.infer(log(y=[0, 1, 99] * 2), Task("y", "g", gain="exponential"))
    with pytest.raises(InputError, match="--gain"):
        Task("y", "g", gain="log")


@pytest.mark.parametrize("cell", [-999, -999.0, " -999.0", "Unknown", np.float32(0.1)])
def test_declared_missing_values_are_stored_and_applied(cell):
    task = Task("y", "g", missing=[-999, "unknown", "0.1"])
    frame = log(x=[3, 1, 4, 1, 5, -999], g=[*"abbaa", "UNKNOWN"], y=[1, 0, 0, -999, 1, 0])
    schema = Schema.from_dict(Schema.infer(frame, task).to_dict())
    assert (schema.features[0].minimum, schema.groups, schema.label.kind) == (1, ("a", "b"), "binary")
    assert np.isnan(schema.inputs(log(x=np.array([cell] * 6)))["x"]).all()
    assert (schema.targets(frame).groups[5], np.isnan(schema.targets(frame).labels[3])) == (-1, True)
    assert frame["x"][5] == -999


def test_directions_name_numeric_features():
    assert Schema.infer(log(), Task("y", "g", increasing="X", decreasing="p")).directions == {"x": 1, "p": -1}
    with pytest.raises(InputError, match=r'--increasing needs numbers.*"x" has "u"'):
        Schema.infer(log(x=list("uvuvuu")), Task("y", "g", increasing="x"))
    for options in ({"decreasing": "x"}, {"drop": "x"}, {"categorical": "x"}, {"weight": "x"}):
        with pytest.raises(InputError, match="given to both"):
            Schema.infer(log(), Task("y", "g", increasing="x", **options))


def test_a_task_without_a_label():
    frame, task = log().drop(columns="y"), Task(None, "g")
    assert [len(part) for part in split(usable_rows(frame, task), task, fractions=(0.5, 0.5))] == [3, 3]
    schema = Schema.from_dict(Schema.infer(frame, task).to_dict())
    assert (schema.label.kind, np.isnan(schema.targets(frame).labels).all()) == ("absent", True)


def test_a_schema_of_format_1_is_stored_as_it_was():
    model = Path(__file__).parents[1] / "fixtures/format-1-keras2/run/serving/1/assets.extra/schema.json"
    stored = json.loads(model.read_text())["schema"]
    assert Schema.from_dict(stored).to_dict() == stored


def test_a_schema_agrees_with_the_shorter_record_of_format_1():
    schema = Schema.infer(log(), Task("y", "g", gain="exponential"))
    stored = schema.to_dict()
    assert stored["features"][0].pop("distinct") == [1, 3, 4, 5, 9]
    del stored["task"]["gain"]
    assert schema.agrees_with(stored)
    assert not Schema.infer(log(), Task("y", "g", gain="linear")).agrees_with(stored)
    assert not Schema.infer(log(x=[3, 1, 4, 1, 5, 8]), Task("y", "g")).agrees_with(stored)
