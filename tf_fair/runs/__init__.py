"""The whole job: from a table to a folder with a model, its export and its report."""

from tf_fair.runs._jobs import train, tune
from tf_fair.runs._run import Run, load_run

__all__ = ["Run", "load_run", "train", "tune"]
