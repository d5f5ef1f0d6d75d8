"""Fairness for a Keras model of your own: losses, their heads and metrics, for stock `compile` and `fit`.

All take scores `[rows]`, `[rows, 1]` or `[lists, items]`, and as their `y_true` what `with_groups` makes.
"""

from tf_fair.losses._adversary import AdversaryHead, AdversaryLoss
from tf_fair.losses._exposure import ExposureLoss
from tf_fair.losses._flipped import FlippedHead, FlippedLoss
from tf_fair.losses._metrics import GPA, RND, ExposureRatio
from tf_fair.losses._selection_rates import SelectionRateLoss
from tf_fair.losses._targets import with_groups

__all__ = [
    "GPA",
    "RND",
    "AdversaryHead",
    "AdversaryLoss",
    "ExposureLoss",
    "ExposureRatio",
    "FlippedHead",
    "FlippedLoss",
    "SelectionRateLoss",
    "with_groups",
]
