"""The base of every method: a scoring network, some fairness terms, and one way to train them."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import keras

from tf_fair import _compat
from tf_fair.budgets import Budget
from tf_fair.budgets._selection import Selection
from tf_fair.data import Schema
from tf_fair.errors import InputError
from tf_fair.metrics import PositionBias
from tf_fair.models._heads import Head
from tf_fair.models._learning import LearningModel
from tf_fair.models._settings import from_plain, to_plain

BATCH_SIZE = 512
_PASSES, _LEAST_STEPS, _MOST_STEPS = 30, 300, 1500

# From a setting to a list of values, or to a range `(low, high)` or `(low, high, first trial's value)`.
Space = dict[str, list[Any] | tuple[float, ...]]


class FairModel(LearningModel):
    """An encoder, a task head and some fairness terms. Every method is a short subclass that chooses them.

    A model is built as soon as it is created. The sensitive columns train it and measure it, but are never
    its input. Every method takes these arguments beside its own:

    Args:
        schema: From `Schema.infer` on the training rows.
        noise: `"fixed"` or `"fresh"` puts a `NoiseLayer` before the encoder.
        word_vectors: A word2vec or GloVe text file for the text columns. Its vectors are not trained.
        word_dimensions: Without such a file, the length of the word vectors.
        train_words: Without such a file, whether the word vectors are trained.
        k: The cut-off of the nDCG in the logs.
        top_share: The share of rows that is selected, or several. Without queries the model stores a
            threshold for each, and `serve` says who passes the first. With queries each list is cut.
        top_k: In its place, how many are selected: of the training rows, or of each list.
        seed: Seeds the starting weights, the batches and the noise. One seed gives one result.

    Attributes:
        method: The name in runs and reports.
        budget: The limits whose figures the logs hold. Only a method that takes `budget` trains to meet it.
        position_bias: For a task with `position`, the curve that `fit` learned, over positions from 0.
        baseline_settings: What the baseline changes. It is the same class, with its terms dropped.
        variable_settings: The settings that live in weights, so that trials can share one compiled graph.
    """

    baseline_settings: ClassVar[dict[str, Any]] = {"noise": None}
    variable_settings: ClassVar[tuple[str, ...]] = ("seed", "fairness_weight", "margin", "regularization")

    def __init__(
        self,
        schema: Schema,
        encoder: keras.layers.Layer,
        head: Head,
        *,
        noise: str | None = None,
        word_vectors: str | os.PathLike[str] | None = None,
        word_dimensions: int = 16,
        train_words: bool = True,
        k: int = 500,
        top_share: float | Sequence[float] | None = None,
        top_k: int | None = None,
        seed: int = 0,
        name: str | None = None,
    ) -> None:
        super().__init__(
            schema,
            encoder,
            head,
            noise=noise,
            word_vectors=word_vectors,
            word_dimensions=word_dimensions,
            train_words=train_words,
            k=k,
            selection=Selection.of(top_share, top_k),
            seed=seed,
            name=name or self.method.replace("-", "_"),
        )
        _compat.untracked(self, "_settings", {})
        words = self.table_input
        self.record_settings(noise=noise, k=k, seed=seed)
        if self.selection is not None:
            self.record_settings(**{"top_k": top_k} if top_k else {"top_share": self.selection.shares})
        if words.layout.text:
            self.record_settings(word_dimensions=words.word_dimensions, train_words=words.train_words)

    @classmethod
    def default_settings(cls, schema: Schema, rows: int) -> dict[str, Any]:
        """What `train` and `tune` start from: the fit's three settings, and any arguments of the class."""
        steps = min(max(_PASSES * rows // BATCH_SIZE, _LEAST_STEPS), _MOST_STEPS)
        return {"learning_rate": 0.01, "steps": steps, "batch_size": BATCH_SIZE}

    @classmethod
    def search_space(cls, schema: Schema, budget: Budget | None) -> Space:
        """What `tune` varies. Settings that the class does not take are passed over."""
        return {
            "learning_rate": (0.003, 0.03, 0.01),
            "steps": (150, 2500, 1000),
            "hidden_units": [[32, 16], [64, 32]],
        }

    @classmethod
    def classifies(cls, settings: Mapping[str, Any]) -> bool:
        """Whether a model with these settings is a classifier."""
        return False

    def drop_terms(self) -> None:
        """Makes this untrained model its own baseline: the same network, trained for relevance alone."""
        _compat.forget_layers(self, "terms")
        self.record_settings(without_terms=True)

    def export(self, filepath: str | Path, format: str = "tf_saved_model", verbose: Any = None) -> Path:
        """Writes the checked SavedModel that `tf_fair.export.publish` writes, at exactly this path."""
        from tf_fair.export._publish import export_to

        if format != "tf_saved_model":
            raise InputError(f"Only the format `tf_saved_model` can read raw columns, not {format!r}.")
        return export_to(self, filepath)

    def record_settings(self, **settings: Any) -> None:
        """Notes the arguments that rebuild this model on loading. A subclass calls this in `__init__`."""
        self._settings.update(to_plain(settings))
        if isinstance(settings.get("budget"), Budget):
            self.budget = settings["budget"]

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that this model was created with, as plain JSON values."""
        return dict(self._settings)

    def get_config(self) -> dict[str, Any]:
        curve = {} if self.position_bias is None else {"position_bias": self.position_bias.to_dict()}
        return {"schema": self.schema.to_dict(), **self._settings, **curve}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        arguments = from_plain(config)
        is_baseline, curve = arguments.pop("without_terms", False), arguments.pop("position_bias", None)
        model = cls(**arguments)
        model.position_bias = curve and PositionBias.from_dict(curve)
        if is_baseline:
            model.drop_terms()
        return model

    def get_build_config(self) -> dict[str, Any]:
        return {}

    def build_from_config(self, config: Any) -> None:
        """Nothing is left to build after `__init__`."""
