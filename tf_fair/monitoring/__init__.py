"""Checks a launched model's new rows for drift and for broken limits. Needs no TensorFlow."""

from tf_fair.monitoring._findings import Findings
from tf_fair.monitoring._monitor import monitor

__all__ = ["Findings", "monitor"]
