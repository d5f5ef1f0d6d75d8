"""The two generated data sets of Cerrato's thesis."""

import numpy as np
import pandas as pd

from tf_fair.data.schema._task import Task


def loans(rows: int, generator: np.random.Generator) -> tuple[pd.DataFrame, Task]:
    """Equation 4.2: a loan needs two incomes that sum to over 35,000, and the second gives the group away."""
    group = generator.integers(0, 2, rows)
    x1, x2 = generator.uniform(0, 50_000, rows), 20_000.0 * group
    frame = pd.DataFrame({"x1": x1, "x2": x2, "s": group, "y": (x1 + x2 > 35_000).astype(int)})
    return frame, Task("y", "s", protected=0)


def gaussians(rows: int, generator: np.random.Generator) -> tuple[pd.DataFrame, Task]:
    """Two separate clouds, as in figure 5.14. The thesis gives no parameters and no label, so these are ours.

    The label says whether a point lies above its own cloud's centre, so it is independent of the group.
    """
    means, spreads = np.array([[-2.0, -2.0], [3.0, 2.0]]), np.array([[0.6, 1.0], [1.2, 0.7]])
    group, standard = generator.integers(0, 2, rows), generator.standard_normal((rows, 2))
    x1, x2 = (means[group] + spreads[group] * standard).T
    frame = pd.DataFrame({"x1": x1, "x2": x2, "s": group, "y": (standard.sum(axis=1) > 0).astype(int)})
    return frame, Task("y", "s", protected=0)
