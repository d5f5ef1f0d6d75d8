from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from tf_fair.models import PairwiseHead
from tf_fair.models._share_gap import ShareGap


def gap(schema, scores, groups, weights=(1, 1, 1, 1)):
    batch = SimpleNamespace(groups=tf.one_hot([groups], 2), weights=tf.constant([weights], tf.float32))
    model = SimpleNamespace(
        schema=schema, head=PairwiseHead(schema, pair_loss="logistic", list_size=4, seed=0)
    )
    outputs = SimpleNamespace(logits=tf.constant(scores, tf.float32)[None, :, None])
    return float(ShareGap(1.0).penalty(batch, outputs, model))


@pytest.mark.parametrize("scores", [[4, 3, 2, 1], [1000, 0.3, 0.2, 0.1]])
def test_the_gap_depends_on_the_order_alone(schema, scores):
    # The cuts select none, then one, two and three of the four rows.
    gaps = [0, 0.5 / (0.25 + 0.1), 1 / (0.5 + 0.1), 0.5 / (0.75 + 0.1)]
    assert gap(schema, scores, [0, 0, 1, 1]) == pytest.approx(np.mean(np.square(gaps)), rel=1e-4)


def test_a_batch_without_a_second_group_has_no_gap(schema):
    assert gap(schema, [4, 3, 2, 1], [0, 0, -1, -1]) == 0
    assert gap(schema, [4, 3, 2, 1], [0, 0, 1, 1], weights=(1, 1, 0, 0)) == 0
