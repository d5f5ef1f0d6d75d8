import pytest

from tf_fair.data import split
from tf_fair.tuning import FairHyperModel
from tf_fair.tuning._shared_graphs import SharedGraphs


@pytest.fixture(scope="session")
def halves(people, schema):
    return split(people, schema.task, fractions=(0.6, 0.4))


@pytest.fixture(scope="session")
def hypermodel(schema):
    """Makes small hypermodels that share their compiled graphs, which spares most tests a compile."""
    graphs = SharedGraphs()

    def make(methods="adversarial", kind=FairHyperModel, **options):
        defaults = {"space": {"fairness_weight": (0.1, 10.0)}, "settings": {"steps": 100}, "k": 50}
        made = kind(schema, methods, **defaults | options)
        made.graphs = graphs
        return made

    return make
