"""FairNF (thesis section 5.4, and Cerrato et al. 2021)."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Unpack

import numpy as np
import pandas as pd
import tensorflow as tf
from numpy.typing import ArrayLike

from tf_fair._checks import check_choice, check_count, check_number
from tf_fair.budgets import Budget
from tf_fair.data import Schema
from tf_fair.errors import InputError
from tf_fair.layers import MLP, FlowEncoder
from tf_fair.layers._weights import register
from tf_fair.losses._adversary import adversary_loss
from tf_fair.losses._lists import weighted_mean
from tf_fair.models._base import FairModel, ModelOptions, Space
from tf_fair.models._heads import ClassificationHead, Head, PairwiseHead
from tf_fair.models._leakage import USUAL_MARGIN, CodeDistance, leakage_space
from tf_fair.models._share_gap import add_share_gap
from tf_fair.models._terms import Adversary, WeightedTerm
from tf_fair.training import Batch, Outputs
from tf_fair.training._inputs import Data, as_prepared, index_of

# A row teaches a density about every feature, so a part of each batch is enough.
_LIKELIHOOD_SHARE, _LEAST_LIKELIHOOD_ROWS = 0.25, 64


class FlowLikelihood(WeightedTerm):
    """Both flows' negative log-likelihoods, per feature. The pivot flow sees the pivot's rows alone.

    With `forget`, that many latent coordinates also learn to predict the group, so that they carry it.
    """

    def __init__(
        self, pivot: int, group_count: int, *, fairness_weight: float, forget: int, seed: int
    ) -> None:
        super().__init__(fairness_weight, "likelihood")
        self.pivot, self.forget = pivot, forget
        if forget:
            self.reader = MLP((), output_units=group_count, seed=seed + 601, name="reader")
            self.reader.build((None, forget))

    def penalty(self, batch: Batch, outputs: Outputs, model: FairModel) -> tf.Tensor:
        encoder, (rows, width) = model.encoder, outputs.features.shape
        count = min(rows, max(int(_LIKELIHOOD_SHARE * rows), _LEAST_LIKELIHOOD_ROWS))
        weights, groups = tf.reshape(batch.weights, [-1]), tf.reshape(batch.groups, [rows, -1])
        # Learned word vectors could raise the likelihood by collapsing, so it does not train them.
        features = tf.stop_gradient(outputs.features)

        latent, density = encoder.all_flow.latent_and_log_density(
            encoder.dequantize(features[:count], outputs.seed)
        )
        pivot_weights = weights * groups[:, self.pivot]
        pivots = tf.math.top_k(tf.sign(pivot_weights), count).indices
        pivot_density = encoder.pivot_flow.log_density(
            encoder.dequantize(tf.gather(features, pivots), outputs.seed)
        )
        log_likelihood = weighted_mean(density, weights[:count])
        log_likelihood += weighted_mean(pivot_density, tf.gather(pivot_weights, pivots))
        loss = -log_likelihood / width * self.fairness_weight
        if self.forget:
            guesses = self.reader(latent[:, -self.forget :])
            loss += adversary_loss(guesses[None], groups[None, :count], weights[None, :count])
        return loss


class LatentDistance(CodeDistance):
    """Acts on the one latent coordinate from which the whole translation is made."""

    def codes(self, outputs: Outputs, model: FairModel) -> tf.Tensor:
        return model.encoder.kept(outputs.features, training=True)


@register
class FairNF(FairModel):
    """Two normalizing flows that translate everyone into the feature space of one pivot group.

    The loss is `fairness_weight * (NLL_pivot + NLL_all) + task loss`, with each NLL per feature. In this,
    the paper's form, the translation is a bijection that never sees the group, and removes nothing of it.

    Args:
        head: `"ranking"` or `"classification"`.
        pivot: One of `schema.groups`; by default the largest.
        fairness_weight: The weight of the likelihoods.
        forget: Above 0, that many latent coordinates learn to carry the group and are held at zero on the way
            back, and the next two terms press on what is left. At least one coordinate is always kept.
        adversary_weight: With `forget`, the strength of an adversary on the translated row.
        gap_weight: With `forget`, as in `CorrectionRanker`.
        max_leakage: As in `AdversarialRanker`. All latent coordinates but one are then held at zero, and
            that one is rounded, so each row is translated into one of 64.
        leakage_margin: As in `AdversarialRanker`.
        couplings: The number of RealNVP couplings in each flow.
        coupling_units: The layers of each coupling's network.
        hidden_units: The layers between the translated features and the output.
    """

    method = "fairnf"
    baseline_settings: ClassVar[dict[str, object]] = {"forget": 0, "max_leakage": None}
    variable_settings = (*FairModel.variable_settings, "adversary_weight", "gap_weight")

    def __init__(
        self,
        schema: Schema,
        *,
        head: str = "ranking",
        pivot: str | None = None,
        fairness_weight: float = 1.0,
        forget: int = 0,
        adversary_weight: float = 1.0,
        gap_weight: float = 3.0,
        max_leakage: float | None = None,
        leakage_margin: float = USUAL_MARGIN,
        couplings: int = 6,
        coupling_units: Sequence[int] = (32,),
        hidden_units: Sequence[int] = (32, 16),
        seed: int = 0,
        **options: Unpack[ModelOptions],
    ) -> None:
        check_count("seed", seed, least=0)
        check_choice("head", head, ("ranking", "classification"))
        pivot = schema.groups[int(np.argmax(schema.group_sizes))] if pivot is None else str(pivot)
        check_choice("pivot", pivot, schema.groups)
        task_head: Head
        if head == "ranking":
            task_head = PairwiseHead(
                schema, pair_loss="logistic", list_size=16, hidden_units=hidden_units, seed=seed
            )
        else:
            task_head = ClassificationHead(schema, hidden_units=hidden_units, seed=seed)
        encoder = FlowEncoder(
            schema,
            couplings=couplings,
            hidden_units=coupling_units,
            forget=forget,
            bottleneck=max_leakage is not None,
            seed=seed,
            name="encoder",
        )
        super().__init__(schema, encoder, task_head, seed=seed, **options)
        groups = len(schema.groups)
        self.add_term(
            FlowLikelihood(
                schema.groups.index(pivot),
                groups,
                fairness_weight=fairness_weight,
                forget=min(forget, encoder.held),
                seed=seed,
            )
        )
        if max_leakage is not None:
            self.add_term(LatentDistance(schema, max_leakage, leakage_margin))
            self.record_settings(max_leakage=max_leakage, leakage_margin=leakage_margin)
        if forget:
            check_number("adversary_weight", adversary_weight)
            self.add_term(
                Adversary(
                    self.feature_count,
                    groups,
                    fairness_weight=adversary_weight,
                    hidden_units=(16,),
                    seed=seed,
                )
            )
            add_share_gap(self, gap_weight)
            self.record_settings(forget=forget, adversary_weight=adversary_weight)
        self.record_settings(head=head, pivot=pivot, fairness_weight=fairness_weight, couplings=couplings)
        self.record_settings(coupling_units=coupling_units, hidden_units=hidden_units)

    @classmethod
    def default_settings(cls, schema: Schema, rows: int) -> dict[str, Any]:
        """A flow diverges at the others' rate, and its step costs as much as ten of theirs."""
        settings = super().default_settings(schema, rows)
        return settings | {"learning_rate": 0.003, "steps": min(settings["steps"], 600)}

    @classmethod
    def search_space(cls, schema: Schema, budget: Budget | None) -> Space:
        forms: Space = {"forget": [1, 0], "gap_weight": (3.0, 8.0, 4.0)}
        return {
            "learning_rate": (0.001, 0.01, 0.003),
            "steps": (300, 600, 400),
            "hidden_units": [[32, 16]],  # Each shape takes long to compile.
            "fairness_weight": (0.1, 10.0, 1.0),
            **(leakage_space(budget) or forms),
        }

    @classmethod
    def classifies(cls, settings: Mapping[str, object]) -> bool:
        return settings.get("head") == "classification"

    def log_densities(self, x: Data) -> pd.DataFrame:
        """Each row's log-density among `all` rows and among the `pivot` group's, in standardised units."""
        features = self.table_input.expand(as_prepared(self.table_input, x))
        flows = {"all": self.encoder.all_flow, "pivot": self.encoder.pivot_flow}
        return pd.DataFrame(
            {name: flow.log_density(features).numpy() for name, flow in flows.items()}, index_of(x)
        )

    def translate(self, x: Data) -> pd.DataFrame:
        """Each row as a member of the pivot group, in the user's own columns and units, without text."""
        translated = self.encoder.layout.to_columns(self.represent(x))
        return translated if index_of(x) is None else translated.set_axis(index_of(x))

    def invert(self, representation: ArrayLike) -> pd.DataFrame:
        """The numeric and categorical columns from which `represent` made `representation`."""
        translated = tf.constant(np.asarray(representation), tf.float32)
        if translated.shape.rank != 2 or translated.shape[1] != self.representation_width:
            raise InputError(
                f"`representation` must have the shape [rows, {self.representation_width}], "
                f"not {translated.shape}."
            )
        return self.encoder.layout.to_columns(self.encoder.inverse(translated).numpy())
