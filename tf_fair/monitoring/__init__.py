"""Checks a launched model's new rows for drift and for broken limits. Needs no TensorFlow."""

from tf_fair.monitoring._findings import Findings
from tf_fair.monitoring._monitor import monitor
from tf_fair.monitoring._notices import notify_drift

__all__ = ["Findings", "monitor"]
