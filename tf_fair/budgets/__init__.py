"""Limits on unfairness, the solver that meets them and the proof that they hold. Needs no TensorFlow."""

from tf_fair.budgets._budget import Budget

__all__ = ["Budget"]
