"""Fairness for a Keras model of your own: losses, their heads and metrics, for stock `compile` and `fit`.

All take scores `[lists, items]`, and as their `y_true` what `with_groups` makes of the labels and groups.
"""

from tf_fair.losses._adversary import AdversaryHead, AdversaryLoss, adversary_loss
from tf_fair.losses._exposure import ExposureLoss, exposure_gaps
from tf_fair.losses._flipped import FlippedHead, FlippedLoss, flipped_loss
from tf_fair.losses._lists import differences, log_top_one, pair_weights, weighted_mean
from tf_fair.losses._metrics import GPA, RND, ExposureRatio, GroupMetric
from tf_fair.losses._targets import GroupLoss, with_groups

__all__ = [
    "GPA",
    "RND",
    "AdversaryHead",
    "AdversaryLoss",
    "ExposureLoss",
    "ExposureRatio",
    "FlippedHead",
    "FlippedLoss",
    "with_groups",
]
