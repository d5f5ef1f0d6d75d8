import threading

import joblib
import keras
import pandas as pd
import pytest

from tf_fair.tuning import SearchResult, _trials, search
from tf_fair.tuning._trials import TrialRunner

pytestmark = pytest.mark.slow
SPACE = {"fairness_weight": (0.1, 10.0), "learning_rate": (0.005, 0.02)}


def test_cores_and_the_order_of_ending_do_not_change_a_search(hypermodel, halves, tmp_path, monkeypatch):
    def trials(cores):
        monkeypatch.setattr(joblib, "cpu_count", lambda: cores)
        found = search(hypermodel(space=SPACE), *halves, directory=tmp_path / str(cores), trials=10)
        return found.trials.drop(columns="seconds")

    alone, run, overtaken, ended = trials(1), TrialRunner.run, threading.Event(), []

    def let_the_fourth_wait(self, number, hp):
        assert number != 3 or overtaken.wait(300)
        objective = run(self, number, hp)
        ended.append(number)
        if number == 6:
            overtaken.set()
        return objective

    monkeypatch.setattr(TrialRunner, "run", let_the_fourth_wait)
    pd.testing.assert_frame_equal(trials(2), alone)
    assert ended.index(3) > ended.index(6)


def test_an_interruption_stops_the_trials_under_way(hypermodel, halves, tmp_path, monkeypatch):
    """Every trial but the first would train for days."""
    options = _trials.fit_options
    steps = iter([20])
    monkeypatch.setattr(
        _trials, "fit_options", lambda *given: options(*given) | {"steps_per_epoch": next(steps, 10**9)}
    )

    def interrupt(doing, done, total):
        if done:
            raise KeyboardInterrupt

    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        search(hypermodel(), *halves, directory=tmp_path, trials=5, progress=interrupt)
    assert threading.active_count() <= threads
    assert list(SearchResult(tmp_path).trials.index) == [0]


def test_a_users_callback_runs_in_the_users_thread(hypermodel, halves, tmp_path):
    seen = set()
    callback = keras.callbacks.LambdaCallback(on_train_begin=lambda _: seen.add(threading.current_thread()))
    search(hypermodel(), *halves, directory=tmp_path, trials=2, callbacks=[callback])
    assert seen == {threading.current_thread()}
