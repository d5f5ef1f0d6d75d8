"""A fair ranker for scikit-learn."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tf_fair.budgets import Budget
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.data import Schema
from tf_fair.data._messages import notify
from tf_fair.data.schema._ranks import Ranker
from tf_fair.data.schema._targets import encode_queries
from tf_fair.data.schema._task import Gain, Value
from tf_fair.errors import InputError
from tf_fair.estimators._base import FairEstimator, in_own_words
from tf_fair.estimators._tables import Values, as_column
from tf_fair.metrics import ndcg
from tf_fair.metrics._arrays import check_same_rows
from tf_fair.models._building import Method, default_method


class FairRanker(FairEstimator):
    """Learns scores that rank well and treat groups evenly. It needs the groups to fit, never to predict.

    Args:
        method: A method's name or class. By default `constrained` under a budget, else `adversarial`.
        budget: The limits to train for. They are met on the training rows; only an audit shows the rest.
        remedy: What the model may do with the group to meet them: "inputs", "training" or "estimate".
            Without it, `constrained` estimates the group.
        top_share: The share that `select` takes.
        top_k: In its place, how many of each query, or of as many rows as `fit` saw.
        k: The cut-off of `score`, and of a limit on exposure.
        fairness_weight: The strength of the method's fairness term. None is the method's default, as for
            the next three.
        hidden_units: The widths of the network's layers.
        learning_rate: Adam's rate at the start.
        steps: How many batches to train on.
        settings: The method's other settings.
        protected: Makes two groups, this one and the rest.
        positive: The label that ranks first, if `y` holds words.
        gain: What a label is worth in nDCG, "linear" or "exponential". By default as in `Task`.
        high_is_bad: Whether a high score harms the person.
        random_state: Seeds the weights and the batches.

    Attributes:
        model_: The fitted Keras model, which can be saved and exported like any other.
    """

    __metadata_request__fit: ClassVar = {"sensitive_features": True, "queries": True}
    __metadata_request__score: ClassVar = {"queries": True}

    def __init__(
        self,
        method: Method | None = None,
        *,
        budget: Budget | None = None,
        remedy: str | None = None,
        top_share: float | None = None,
        top_k: int | None = None,
        k: int = 500,
        fairness_weight: float | None = None,
        hidden_units: Sequence[int] | None = None,
        learning_rate: float | None = None,
        steps: int | None = None,
        settings: Mapping[str, object] | None = None,
        protected: Value | None = None,
        positive: Value | None = None,
        gain: Gain | None = None,
        high_is_bad: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.method, self.budget, self.top_share, self.top_k, self.k = method, budget, top_share, top_k, k
        self.fairness_weight, self.hidden_units = fairness_weight, hidden_units
        self.learning_rate, self.steps, self.settings = learning_rate, steps, settings
        self.protected, self.positive, self.gain = protected, positive, gain
        self.remedy, self.high_is_bad, self.random_state = remedy, high_is_bad, random_state

    @in_own_words
    def fit(
        self,
        X: Values,
        y: Values,
        *,
        sensitive_features: Values | None = None,
        queries: Values | None = None,
        sample_weight: Values | None = None,
    ) -> Self:
        """Trains on an array, or a table of pandas, polars or Arrow with categories, dates, text and gaps.

        Args:
            X: The features. A column of a table that is the group, the label or the query is left out.
            y: Higher labels rank first.
            sensitive_features: Each row's group. Several columns cross. It is required.
            queries: Which rows compete in one list. Without it they all do.
            sample_weight: How much each row counts.
        """
        table, task = self._table_and_task(
            X, y, sensitive_features, sample_weight, queries, positive=self.positive, gain=self.gain
        )
        schema = Schema.infer(table, task)
        if schema.label.kind == "nominal":
            raise InputError(
                "The labels have no order. Name the best with `positive`, or use FairClassifier."
            )
        remedy, selection = self._remedy(), Selection.of(self.top_share, self.top_k)
        if remedy and self.budget:
            method = self.method or remedy.default_method(schema, self.budget, selection)
        else:
            method = self.method or default_method(schema, self.budget, selection)
        return self._train(table, schema, method, k=self.k, top_share=self.top_share, top_k=self.top_k)

    @in_own_words
    def predict(self, X: Values) -> np.ndarray:
        """One score per row. A higher score ranks earlier."""
        features = self._features(X)
        return self.model_.predict(features)

    def select(self, X: Values, *, queries: Values | None = None) -> np.ndarray:
        """Who passes the threshold that `fit` set or, if it had queries, is at the top of their list."""
        scores, model = self.predict(X), self.model_
        if model.selection is None:
            raise InputError("Say who is selected with `top_share` or `top_k`, and fit again.")
        if len(model.thresholds) and queries is not None:
            raise InputError("The ranker was fitted without `queries`, so it selects by one threshold.")
        lists, ranker = self._lists(X, queries, len(scores)), Ranker("list")
        ranker.add(pd.DataFrame({"list": lists}), scores)
        return Rule.stored(model.selection, model.thresholds).selected(scores, ranker.ranks(), lists)

    @in_own_words
    def score(
        self, X: Values, y: Values, *, queries: Values | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """nDCG at `k`. It says nothing of fairness, so a search on it needs a `budget`."""
        scores, label = self.predict(X), self.model_.schema.label
        check_same_rows(X=X, y=y, sample_weight=sample_weight)
        labels, lists = label.encode(as_column(y, "y", len(scores))), self._lists(X, queries, len(scores))
        return ndcg(scores, labels, queries=lists, k=self.k, gain=label.gain, weights=sample_weight)

    def _lists(self, X: Values, queries: Values | None, rows: int) -> np.ndarray:
        if queries is not None:
            check_same_rows(X=X, queries=queries)
            return pd.factorize(encode_queries(as_column(queries, "queries", rows)))[0]
        if self.model_.schema.task.query is not None:
            notify(
                "The ranker was fitted with `queries` and has none now, so all rows count as one list. A "
                "search passes them on only after `sklearn.set_config(enable_metadata_routing=True)`."
            )
        return np.zeros(rows, int)
