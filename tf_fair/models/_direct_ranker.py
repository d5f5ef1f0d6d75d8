"""The DirectRanker and its fair forms (thesis section 5.2)."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self, Unpack

import keras

from tf_fair._checks import check_choice, check_count
from tf_fair.budgets import Budget
from tf_fair.data import Schema
from tf_fair.errors import InputError
from tf_fair.layers import MLP, CurveEncoder
from tf_fair.layers._layout import Layout
from tf_fair.layers._weights import register
from tf_fair.models._base import BATCH_SIZE, FairModel, ModelOptions, Space
from tf_fair.models._heads import PairwiseHead
from tf_fair.models._leakage import USUAL_MARGIN, add_bottleneck, leakage_space
from tf_fair.models._terms import Adversary, FlippedHead

REVERSAL_SPACE: Space = {"fairness_weight": (0.05, 20.0, 1.0)}
_STEPS_WITH_CURVES = 600
_ROWS_PER_USUAL_FIT, _MOST_USUAL_FITS = 40_000, 6


class RankerOptions(ModelOptions, total=False):
    """The keywords that a method passes on to `DirectRanker`, which describes them."""

    hidden_units: Sequence[int]
    activation: str
    encoder: keras.layers.Layer | None
    curves: bool | None
    regularization: float | None
    pair_loss: str
    list_size: int
    seed: int


def default_encoder(
    encoder: keras.layers.Layer | None, hidden_units: Sequence[int], activation: str, seed: int
) -> keras.layers.Layer:
    check_count("seed", seed, least=0)
    return MLP(hidden_units, activation=activation, seed=seed, name="encoder") if encoder is None else encoder


def choose_encoder(
    schema: Schema,
    encoder: keras.layers.Layer | None,
    *,
    curves: bool | None,
    usual: bool,
    noise: str | None,
    regularization: float | None,
    hidden_units: Sequence[int],
    activation: str,
    seed: int,
) -> keras.layers.Layer:
    """The user's encoder, or dense layers, with curves if that is `usual` or a direction needs them."""
    check_choice("curves", curves, (None, True, False))
    possible = encoder is None and not noise and bool(hidden_units)
    if curves and not possible:
        raise InputError("`curves` needs `hidden_units`, and cannot go with `noise` or your own `encoder`.")
    if not (possible and (usual or schema.directions) if curves is None else curves):
        return default_encoder(encoder, hidden_units, activation, seed)
    check_count("seed", seed, least=0)
    prior: dict[str, Any] = {} if regularization is None else {"regularization": regularization}
    return CurveEncoder(
        schema, hidden_units=hidden_units, activation=activation, seed=seed, name="encoder", **prior
    )


def add_adversary(model: FairModel, fairness_weight: float, adversary_units: Sequence[int]) -> None:
    width, groups = model.representation_width, len(model.schema.groups)
    model.add_term(
        Adversary(
            width, groups, fairness_weight=fairness_weight, hidden_units=adversary_units, seed=model.seed
        )
    )
    model.record_settings(fairness_weight=fairness_weight, adversary_units=adversary_units)


def _add_flipped_head(model: FairModel, fairness_weight: float) -> None:
    width, groups = model.representation_width, len(model.schema.groups)
    model.add_term(FlippedHead(width, groups, fairness_weight=fairness_weight, seed=model.seed))
    model.record_settings(fairness_weight=fairness_weight)


@register
class DirectRanker(FairModel):
    """A pairwise ranker without a fairness term (Köppel et al. 2019).

    It compares two rows by `tanh(w . (g(x1) - g(x2)))`, which is reflexive, antisymmetric and transitive.
    `w . g(x)` is then a score for each row, so ranking is a sort.

    Args:
        hidden_units: The layers of the encoder `g`.
        activation: Their activation.
        encoder: Your own layer from `[rows, features]` to `[rows, width]`, in place of that encoder.
        curves: Whether the encoder is a `CurveEncoder` or the papers' plain `MLP`. By default it has curves
            where it can; the papers' fair forms have them only for `increasing` or `decreasing` columns.
        regularization: With curves, as in `CurveEncoder`.
        pair_loss: `"squared"` is the papers' `(1 - output)^2` on every pair alike. `"logistic"` is the
            output's cross-entropy, with pairs weighted by their difference in gain, which suits nDCG.
            `"lambda"` also weights them by their difference in place, as LambdaRank does, for the very top.
        list_size: How many rows of one query are drawn together. All their pairs train.
    """

    method = "direct-ranker"
    usually_has_curves: ClassVar[bool] = True

    def __init__(
        self,
        schema: Schema,
        *,
        hidden_units: Sequence[int] = (32, 16),
        activation: str = "tanh",
        encoder: keras.layers.Layer | None = None,
        curves: bool | None = None,
        regularization: float | None = None,
        pair_loss: str = "logistic",
        list_size: int = 16,
        seed: int = 0,
        **options: Unpack[ModelOptions],
    ) -> None:
        network = choose_encoder(
            schema,
            encoder,
            curves=curves,
            usual=self.usually_has_curves,
            noise=options.get("noise"),
            regularization=regularization,
            hidden_units=hidden_units,
            activation=activation,
            seed=seed,
        )
        head = PairwiseHead(schema, pair_loss=pair_loss, list_size=list_size, seed=seed)
        super().__init__(schema, network, head, seed=seed, **options)
        if encoder is None and isinstance(network, CurveEncoder):
            self.record_settings(curves=True, regularization=network.regularization)
        elif self.usually_has_curves:
            self.record_settings(curves=False)
        self.record_settings(hidden_units=hidden_units, activation=activation, encoder=encoder)
        self.record_settings(pair_loss=pair_loss, list_size=list_size)

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: object = None) -> Self:
        """A config that does not mention curves is of a network without them."""
        return super().from_config({"curves": False} | config if cls.usually_has_curves else config)

    @classmethod
    def default_settings(cls, schema: Schema, rows: int) -> dict[str, Any]:
        settings = super().default_settings(schema, rows)
        # Word vectors, and the lists of many queries, go on gaining from more steps.
        is_plain_table = schema.task.query is None and not Layout(schema, "standard").text
        if cls.usually_has_curves and is_plain_table:
            settings["steps"] = min(settings["steps"], max(_STEPS_WITH_CURVES, 5 * rows // BATCH_SIZE))
        return settings

    @classmethod
    def search_space(cls, schema: Schema, budget: Budget | None) -> Space:
        if not cls.usually_has_curves:
            return super().search_space(schema, budget)
        # With the prior to hold it back, a wider network gained nothing and cost a second compilation.
        longer = min(max(sum(schema.group_sizes) // _ROWS_PER_USUAL_FIT, 1), _MOST_USUAL_FITS)
        has_clicks = schema.task.position or schema.task.propensity
        return {
            "learning_rate": (0.005, 0.02, 0.01),
            "steps": (300 * longer, 1000 * longer, 500 * longer),
            # Corrected clicks are very noisy, and those of the validation rows hardly show an overfit.
            "regularization": (60.0, 240.0, 120.0) if has_clicks else (2.0, 80.0, 40.0),
        }


@register
class AdversarialRanker(DirectRanker):
    """A `DirectRanker` whose encoder works against a network that predicts the group.

    Args:
        fairness_weight: The strength of the reversed gradient. At 0 this is a `DirectRanker` without curves.
        adversary_units: The adversary's hidden layers.
        max_leakage: The AUC to which probes of the group are held. The representation is then one number,
            the score, rounded to one of 64 codes, and a further term evens out the groups' codes.
        leakage_margin: How far under that the training rows are held, in standard errors.
    """

    method = "adversarial"
    usually_has_curves = False

    def __init__(
        self,
        schema: Schema,
        *,
        fairness_weight: float = 1.0,
        adversary_units: Sequence[int] = (16,),
        max_leakage: float | None = None,
        leakage_margin: float = USUAL_MARGIN,
        **options: Unpack[RankerOptions],
    ) -> None:
        super().__init__(schema, **options)
        add_bottleneck(self, max_leakage, leakage_margin)
        add_adversary(self, fairness_weight, adversary_units)

    @classmethod
    def search_space(cls, schema: Schema, budget: Budget | None) -> Space:
        # A stronger adversary, and a loss that minds the top, keep more nDCG at the same fairness.
        stronger: Space = {"pair_loss": ["lambda"], "list_size": [32], "adversary_units": [[32, 16]]}
        return super().search_space(schema, budget) | REVERSAL_SPACE | stronger | leakage_space(budget)


@register
class FlippedRanker(DirectRanker):
    """A `DirectRanker` whose encoder works against a second output that ranks pairs by group.

    Args:
        fairness_weight: The strength of the reversed gradient.
        max_leakage: As in `AdversarialRanker`.
        leakage_margin: Likewise.
    """

    method = "flipped"
    usually_has_curves = False

    def __init__(
        self,
        schema: Schema,
        *,
        fairness_weight: float = 1.0,
        max_leakage: float | None = None,
        leakage_margin: float = USUAL_MARGIN,
        **options: Unpack[RankerOptions],
    ) -> None:
        super().__init__(schema, **options)
        add_bottleneck(self, max_leakage, leakage_margin)
        _add_flipped_head(self, fairness_weight)

    @classmethod
    def search_space(cls, schema: Schema, budget: Budget | None) -> Space:
        return super().search_space(schema, budget) | REVERSAL_SPACE | leakage_space(budget)


@register
class AdversarialFlippedRanker(AdversarialRanker):
    """An `AdversarialRanker` with the `FlippedRanker`'s output too. One `fairness_weight` serves both."""

    method = "adversarial-flipped"

    def __init__(
        self, schema: Schema, *, fairness_weight: float = 1.0, **options: Unpack[RankerOptions]
    ) -> None:
        super().__init__(schema, fairness_weight=fairness_weight, **options)
        _add_flipped_head(self, fairness_weight)

    @classmethod
    def search_space(cls, schema: Schema, budget: Budget | None) -> Space:
        return FairModel.search_space(schema, budget) | REVERSAL_SPACE | leakage_space(budget)
