"""The methods by the names that the command line and saved runs use."""

from tf_fair.models._additive import AdditiveRanker
from tf_fair.models._base import FairModel
from tf_fair.models._classifier import AdversarialClassifier
from tf_fair.models._constrained import ConstrainedRanker
from tf_fair.models._corrections import CorrectionRanker
from tf_fair.models._deltr import DELTR
from tf_fair.models._direct_ranker import (
    AdversarialFlippedRanker,
    AdversarialRanker,
    DirectRanker,
    FlippedRanker,
)
from tf_fair.models._fairnf import FairNF
from tf_fair.models._quantized import QuantizedRanker

METHODS: dict[str, type[FairModel]] = {
    model.method: model
    for model in (
        DirectRanker,
        AdversarialRanker,
        FlippedRanker,
        AdversarialFlippedRanker,
        AdversarialClassifier,
        DELTR,
        CorrectionRanker,
        FairNF,
        ConstrainedRanker,
        QuantizedRanker,
        AdditiveRanker,
    )
}
