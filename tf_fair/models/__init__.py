"""The methods, as Keras models, and the parts from which to build another."""

from tf_fair.models._additive import AdditiveRanker
from tf_fair.models._adjusted import AdjustedScores
from tf_fair.models._base import FairModel, ModelOptions
from tf_fair.models._classifier import AdversarialClassifier
from tf_fair.models._constrained import ConstrainedRanker
from tf_fair.models._corrections import CorrectionRanker
from tf_fair.models._deltr import DELTR
from tf_fair.models._direct_ranker import (
    AdversarialFlippedRanker,
    AdversarialRanker,
    DirectRanker,
    FlippedRanker,
    RankerOptions,
)
from tf_fair.models._fairnf import FairNF
from tf_fair.models._heads import ClassificationHead, Head, ListwiseHead, PairwiseHead
from tf_fair.models._methods import METHODS
from tf_fair.models._quantized import QuantizedRanker
from tf_fair.models._storage import load_model, save_model
from tf_fair.models._terms import FairnessTerm
from tf_fair.models.frozen._model import FrozenModel

__all__ = [
    "DELTR",
    "METHODS",
    "AdditiveRanker",
    "AdjustedScores",
    "AdversarialClassifier",
    "AdversarialFlippedRanker",
    "AdversarialRanker",
    "ClassificationHead",
    "ConstrainedRanker",
    "CorrectionRanker",
    "DirectRanker",
    "FairModel",
    "FairNF",
    "FairnessTerm",
    "FlippedRanker",
    "FrozenModel",
    "Head",
    "ListwiseHead",
    "ModelOptions",
    "PairwiseHead",
    "QuantizedRanker",
    "RankerOptions",
    "load_model",
    "save_model",
]
