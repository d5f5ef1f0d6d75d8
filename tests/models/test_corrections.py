import numpy as np
import pytest

from tf_fair.errors import InputError
from tf_fair.layers import CorrectionEncoder
from tf_fair.models import AdversarialClassifier, CorrectionRanker, DirectRanker, load_model, save_model
from tf_fair.training import CosineDecay

NUMERIC = ["skill", "network", "years"]


@pytest.mark.parametrize("scaling", ["standard", "minmax"])
def test_corrections_are_raw_z_minus_raw_x(schema, people, shake, scaling):
    model, raw = shake(CorrectionRanker(schema, scaling=scaling)), people[NUMERIC]
    centre, unit = (
        (raw.mean(), raw.std(ddof=0)) if scaling == "standard" else (raw.min(), raw.max() - raw.min())
    )
    corrected = model.represent(people)[:, :3] * unit.to_numpy() + centre.to_numpy()
    corrections = model.corrections(people)
    np.testing.assert_allclose(corrections[NUMERIC], corrected - raw, atol=1e-4)
    assert (corrections[NUMERIC].std() > 0.05).all()
    assert (corrections[NUMERIC].abs() <= unit * 1.0001).all(axis=None)
    assert set(corrections.columns) == {*NUMERIC, "job=clerk", "job=nurse", "job=driver"}


def test_group_means_skip_rows_without_a_group_and_suit_any_index(schema, people, shake):
    model = shake(CorrectionRanker(schema))
    frame = people.assign(sex=people["sex"].mask(people.index < 50)).set_axis(people.index % 7)
    corrections, means = model.corrections(frame), model.mean_corrections(frame)
    assert corrections.index.equals(frame.index)
    assert list(means.index) == ["f", "m"]
    for group in means.index:
        expected = corrections.to_numpy()[(frame["sex"] == group).to_numpy()].mean(axis=0)
        np.testing.assert_allclose(means.loc[group], expected, atol=1e-5)


def test_keep_valid_keeps_counts_whole_and_values_in_range(schema, people, shake):
    model = shake(CorrectionRanker(schema, keep_valid=True), scale=1)
    corrections, raw = model.corrections(people), people[NUMERIC]
    corrected = raw + corrections
    assert list(corrections.columns) == NUMERIC
    assert set(corrected["years"]) <= set(range(9))
    assert corrections["years"].nunique() > 2
    assert ((corrected >= raw.min() - 1e-5) & (corrected <= raw.max() + 1e-5)).all(axis=None)
    assert set(np.unique(model.represent(people)[:, 3:])) == {0, 1}
    assert (model.corrections(people.assign(years=40))["years"] <= 0).all()


@pytest.mark.slow
def test_the_encoder_trains_and_saves_under_another_head(schema, people, tmp_path):
    encoder = CorrectionEncoder(schema, hidden_units=[8], keep_valid=True)
    model = AdversarialClassifier(schema, encoder=encoder, fairness_weight=3)
    model.fit(people, epochs=6, verbose=0)
    means = model.mean_corrections(people)["network"]
    assert means["f"] - means["m"] > 0.5  # The men lead by 1.5.
    save_model(model, tmp_path / "model")
    assert load_model(tmp_path / "model").corrections(people).equals(model.corrections(people))


def test_what_cannot_be_corrected_is_refused(schema, people):
    with pytest.raises(InputError, match="makes no corrections"):
        DirectRanker(schema).corrections(people)
    with pytest.raises(InputError, match="`noise` would undo"):
        CorrectionRanker(schema, noise="fresh")


@pytest.mark.slow
def test_training_takes_out_a_shift_that_everyone_shares(schema, people):
    model = CorrectionRanker(schema)
    model.encoder.network.biases[-1].assign(np.full(len(model.correction_names), 0.8, np.float32))
    assert model.corrections(people)["years"].mean() > 1.5
    model.compile(jit_compile=False)
    model.fit(people, epochs=4, callbacks=[CosineDecay(0.01)], verbose=0)
    assert abs(model.corrections(people)["years"].mean()) < 0.15
