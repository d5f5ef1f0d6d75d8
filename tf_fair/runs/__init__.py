"""The whole job: from a table to a folder with a model, its export and its report."""

from tf_fair.runs._adjust import adjust
from tf_fair.runs._alternatives import alternatives
from tf_fair.runs._comparing import compare
from tf_fair.runs._prove import prove
from tf_fair.runs._run import Run, load_run
from tf_fair.runs._train import train
from tf_fair.runs._tune import tune

__all__ = ["Run", "adjust", "alternatives", "compare", "load_run", "prove", "train", "tune"]
