import pytest

from tf_fair.models import METHODS
from tf_fair.training import CosineDecay


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "metric"),
    [
        ("adversarial", "rnd"),
        ("flipped", "rnd"),
        ("deltr", "rnd"),
        ("classifier", "statistical_parity"),
    ],
)
def test_the_weight_buys_fairness_and_keeps_some_relevance(method, metric, schema, people):
    def measure(weight):
        model = METHODS[method](schema, hidden_units=[8], fairness_weight=weight)
        model.fit(people[:1000], epochs=12, callbacks=[CosineDecay(0.01)], verbose=0)
        return model.evaluate(people[1000:], return_dict=True)

    free, fair = measure(0), measure(10)
    assert free["auc"] > 0.95
    assert fair[metric] < 0.6 * free[metric]
    assert fair["auc"] > 0.75
