"""The methods, as Keras models, and the parts from which to build another."""

from tf_fair.models._adjusted import AdjustedScores
from tf_fair.models._base import BATCH_SIZE, FairModel, Space
from tf_fair.models._budgeted import BudgetedModel
from tf_fair.models._building import (
    EPOCHS,
    Method,
    arguments_of,
    build_baseline,
    build_model,
    check_budget_type,
    check_settings,
    default_method,
    default_settings,
    fit_options,
    method_class,
    settings_of,
)
from tf_fair.models._classifier import DECISION_METRICS, AdversarialClassifier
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
from tf_fair.models._heads import ClassificationHead, Head, ListwiseHead, PairwiseHead
from tf_fair.models._methods import METHODS
from tf_fair.models._quantized import QuantizedRanker
from tf_fair.models._storage import assign_weights, load_model, save_model, weight_arrays
from tf_fair.models._terms import FairnessTerm

__all__ = [
    "DELTR",
    "METHODS",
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
    "Head",
    "ListwiseHead",
    "PairwiseHead",
    "QuantizedRanker",
    "load_model",
    "save_model",
]
