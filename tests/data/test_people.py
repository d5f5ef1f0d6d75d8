import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tf_fair.data import Schema, Task, folds, split
from tf_fair.errors import DataWarning, InputError


def applicants(seed=0, persons=300, rows=600):
    random = np.random.default_rng(seed)
    who = random.integers(persons, size=rows)
    return pd.DataFrame(
        {
            "who": who,
            "sex": np.where(who % 2, "f", "m"),
            "job": random.choice(["clerk", "pilot"], rows),
            "day": random.integers(100, size=rows),
            "p": random.random(rows),
            "hired": random.integers(2, size=rows),
        }
    )


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([None, "day"]))
def test_a_persons_rows_fall_into_one_part(seed, by):
    frame = applicants(seed)
    parts = split(frame, Task("hired", "sex", person="who"), seed=seed, by=by)
    assert sum(map(len, parts)) == len(frame)
    assert sum(part.who.nunique() for part in parts) == frame.who.nunique()


def test_persons_who_run_across_lists_are_kept_out_of_training_and_held_out_lists_stay_whole():
    frame, task = applicants(), Task("hired", "sex", person="who", query="day")
    with pytest.warns(DataWarning, match="no held-out person is trained on"):
        training, test = split(frame, task, fractions=(0.8, 0.2))
    for seen, new in [(training, test), *folds(frame, task)]:
        assert not set(seen.who) & set(new.who)
        assert len(new) == frame.day.isin(new.day).sum()
    with pytest.raises(InputError, match="hardly a row is left"):
        split(applicants(persons=10), task)


def test_a_stored_schema_reads_the_same_people():
    frame = applicants()
    task = Task("hired", "sex", within="job", person="who", group_probability={"Black": "p"})
    schema = Schema.from_dict(json.loads(json.dumps(Schema.infer(frame, task).to_dict())))
    assert schema.task == task
    assert [column.name for column in schema.features] == ["job", "day"]
    assert schema.groups == ("f & Black", "f & not Black", "m & Black", "m & not Black")
    targets, is_female = schema.targets(frame), frame.sex == "f"
    expected = [sex * chance for sex in (is_female, ~is_female) for chance in (frame.p, 1 - frame.p)]
    np.testing.assert_allclose(targets.probabilities, np.transpose(expected))
    assert list(targets.strata) == list(frame.job)
    assert (schema.targets(frame[100:]).persons == targets.persons[100:]).all()


@pytest.mark.parametrize("given", ["p", "=p", ["a=p", "A=q"]])
def test_a_group_probability_needs_its_own_name_and_a_column(given):
    with pytest.raises(InputError, match="--group-probability"):
        Task("hired", group_probability=given)
