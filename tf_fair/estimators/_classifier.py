"""A fair classifier for scikit-learn."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from tf_fair.budgets import Budget
from tf_fair.data import Schema
from tf_fair.data._frames import is_table
from tf_fair.data._messages import listing
from tf_fair.data.schema._label import encode_label
from tf_fair.data.schema._task import Value
from tf_fair.errors import InputError
from tf_fair.estimators._base import FairEstimator, in_own_words
from tf_fair.estimators._tables import Values, as_column


class FairClassifier(ClassifierMixin, FairEstimator):
    """Predicts classes evenly across groups. It needs the groups to fit, never to predict.

    Args:
        budget: Limits on its decisions, such as `Budget(max_parity=0.05)`. Without one, it trains against
            an adversary that predicts the group.
        remedy: What the model may do with the group to meet the budget: "training" or "estimate".
        positive: Which of two classes is the decision whose rates a budget compares. By default the larger
            number, or the word that plainly is.

    `FairRanker` describes the other arguments.

    Attributes:
        classes_: The labels, sorted.
        model_: The fitted Keras model, which can be saved and exported like any other.
    """

    def __init__(
        self,
        *,
        budget: Budget | None = None,
        remedy: str | None = None,
        fairness_weight: float | None = None,
        hidden_units: Sequence[int] | None = None,
        learning_rate: float | None = None,
        steps: int | None = None,
        settings: Mapping[str, object] | None = None,
        protected: Value | None = None,
        positive: Value | None = None,
        high_is_bad: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.budget, self.fairness_weight, self.hidden_units = budget, fairness_weight, hidden_units
        self.learning_rate, self.steps, self.settings = learning_rate, steps, settings
        self.protected, self.positive = protected, positive
        self.remedy, self.high_is_bad, self.random_state = remedy, high_is_bad, random_state

    @in_own_words
    def fit(
        self,
        X: Values,
        y: Values,
        *,
        sensitive_features: Values | None = None,
        sample_weight: Values | None = None,
    ) -> Self:
        """Trains as `FairRanker.fit` does, on one list."""
        if self.remedy == "inputs":
            raise InputError('The remedy "inputs" needs FairRanker. Here, take "training" or "estimate".')
        labels = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        y = y if is_table(y) or hasattr(y, "name") else labels
        classes, positive = np.unique(labels), self.positive
        # Only the impact ratio depends on which class is the positive one, so nothing else need ask.
        if positive is None and len(classes) == 2 and not getattr(self.budget, "min_impact_ratio", None):
            positive = encode_label(pd.Series(classes, name="y"), any_order=True)[1].classes[1]
        _check_two_classes(labels, sample_weight)
        table, task = self._table_and_task(
            X, y, sensitive_features, sample_weight, positive=positive, gain="linear"
        )
        schema = Schema.infer(table, task)
        if len(schema.label.classes) != len(classes):
            raise InputError(
                f"`y` has the classes {listing(classes)}, which a model cannot keep apart. Spell each one "
                "way, drop the rows without one, give `positive` only for two, and write over 31 as words."
            )
        self.classes_ = classes
        return self._train(table, schema, "classifier", k=500)

    @in_own_words
    def predict_proba(self, X: Values) -> np.ndarray:
        """One column for each of `classes_`."""
        features = self._features(X)
        probabilities = self.model_.predict_probabilities(features).to_numpy(np.float64)
        # The model orders its classes as it encodes them.
        places = self.model_.schema.label.encode(pd.Series(self.classes_)).argsort().argsort()
        return probabilities[:, places] / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Values) -> np.ndarray:
        """The most probable class of each row."""
        places = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]


def _check_two_classes(labels: np.ndarray, weights: Values | None) -> None:
    if weights is not None:
        labels = labels[as_column(weights, "sample_weight", len(labels)).to_numpy() != 0]
    if len(classes := np.unique(labels)) == 1:
        raise InputError(f"`y` has one class that counts, {listing(classes)}. Add rows of another.")
