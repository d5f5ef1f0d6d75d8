"""The models as scikit-learn estimators."""

from tf_fair.estimators._classifier import FairClassifier
from tf_fair.estimators._ranker import FairRanker

__all__ = ["FairClassifier", "FairRanker"]
