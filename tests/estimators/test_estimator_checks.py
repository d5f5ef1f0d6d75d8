"""scikit-learn's own checks. They make many models, so most go untrained unless TF_FAIR_FULL is set."""

import os

import numpy as np
import pytest
import tensorflow as tf
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from tf_fair.estimators import FairClassifier, FairRanker
from tf_fair.models import FairModel

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM_BATCHES = "Batches are drawn at random, so a weight of 2 and a repeated row agree only on average."
CANNOT_APPLY = {
    "check_sample_weight_equivalence_on_dense_data": RANDOM_BATCHES,
    "check_sample_weight_equivalence_on_sparse_data": RANDOM_BATCHES,
}
# These repeat a quicker check for many types of array.
SLOW = (
    *CANNOT_APPLY,
    "check_classifiers_train(",
    "check_estimator_sparse_array",
    "check_estimator_sparse_matrix",
    "check_estimators_dtypes",
)


def two_groups(y):
    """The checks know of no groups, without which `fit` refuses."""
    return None if y is None else np.arange(len(np.asarray(y))) % 2


class Ranker(FairRanker):
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y, sensitive_features=two_groups(y), sample_weight=sample_weight)


class Classifier(FairClassifier):
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y, sensitive_features=two_groups(y), sample_weight=sample_weight)


QUICK = {"fairness_weight": 0, "hidden_units": (4,), "steps": 15, "learning_rate": 0.2}


@pytest.mark.slow
@parametrize_with_checks(
    [Ranker(**QUICK), Classifier(**QUICK)], expected_failed_checks=lambda _: CANNOT_APPLY
)
def test_scikit_learns_checks(estimator, check, monkeypatch, request):
    if not os.environ.get("TF_FAIR_FULL"):
        name = request.node.callspec.id.rpartition("-")[2]
        if name.startswith(SLOW):
            pytest.skip("slow, and TF_FAIR_FULL is not set")
        if name not in ("check_classifiers_train", "check_classifiers_classes"):
            monkeypatch.setattr(FairModel, "fit", lambda *_, **__: None)
    if "check_methods_sample_order_invariance" in request.node.callspec.id:
        # It draws an unseeded order, and a row's place in a batch can move a 32-bit score's last bit.
        close = estimator_checks.assert_allclose_dense_sparse
        monkeypatch.setattr(estimator_checks, close.__name__, lambda x, y, **_: close(x, y, atol=1e-6))
    # Tracing would cost more than these few steps.
    tf.config.run_functions_eagerly(True)
    request.addfinalizer(lambda: tf.config.run_functions_eagerly(False))
    check(estimator)
