"""Learning relevance from clicks that the old ranker's order has biased."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tf_fair import metrics
from tf_fair.data import Schema, Task
from tf_fair.models import DirectRanker, load_model, save_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def log():
    """Only `quality` makes a row relevant, but the old ranker goes by `fame`."""
    random, rows = np.random.default_rng(0), 20_000
    frame = pd.DataFrame({name: random.normal(size=rows) for name in ("quality", "fame")})
    frame = frame.assign(page=frame.index // 10, seller=random.choice(["small", "large"], rows))
    position = (frame["fame"] + random.normal(size=rows)).groupby(frame["page"]).rank(ascending=False)
    relevant = random.random(rows) < expit(2 * frame["quality"] - 1)
    click = relevant & (random.random(rows) < 1 / position)
    return frame.assign(position=position, chance=1 / position, relevant=relevant * 1, click=click * 1)


def fitted(log, loss=None, **source):
    unused = {"relevant", "position", "chance"} - set(source.values())
    task = Task("click", "seller", query="page", drop=sorted(unused), **source)
    model = DirectRanker(Schema.infer(log, task), hidden_units=[], k=3)
    model.compile(loss=loss)
    model.fit(log, steps_per_epoch=400, verbose=0)
    return model


def test_a_learned_curve_gives_calibrated_relevance_and_corrected_logs(log, tmp_path):
    model = fitted(log, position="position")
    scores = model.predict(log)
    assert np.abs(expit(scores) - expit(2 * log["quality"] - 1)).mean() < 0.05
    np.testing.assert_allclose(model.position_bias.chances, 1 / np.arange(1, 11), rtol=0.25)
    logs = model.evaluate(log, return_dict=True)
    assert logs["auc"] == pytest.approx(metrics.auc(scores, log["relevant"], queries=log["page"]), abs=0.02)
    save_model(model, tmp_path / "model")
    assert load_model(tmp_path / "model").evaluate(log[:3000]) == model.evaluate(log[:3000])


@pytest.mark.parametrize("loss", [None, "mse"])
def test_given_propensities_take_fame_out_of_the_scores(log, loss):
    scores = fitted(log, loss, propensity="chance").predict(log)
    assert abs(np.corrcoef(scores, log["fame"])[0, 1]) < 0.15 < log["click"].corr(log["fame"])
