import json
import shutil

import filelock
import keras
import numpy as np
import pandas as pd
import pytest

from tf_fair.errors import InputError
from tf_fair.tuning import SearchResult, search
from tf_fair.tuning._directory import claimed
from tf_fair.tuning._trials import Job


@pytest.fixture(scope="module")
def three_trials(hypermodel, halves, tmp_path_factory):
    return search(hypermodel(), *halves, directory=tmp_path_factory.mktemp("search"), trials=3)


@pytest.fixture
def begun(three_trials, tmp_path):
    return shutil.copytree(three_trials.directory, tmp_path / "search")


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["bayesian", "hyperband", "random", "grid"])
def test_a_search_resumes_as_if_it_had_never_stopped(hypermodel, halves, tmp_path, algorithm):
    made = hypermodel(space={"fairness_weight": (0.1, 10.0), "learning_rate": (0.005, 0.02)})

    def run(name, trials):
        found = search(made, *halves, directory=tmp_path / name, trials=trials, algorithm=algorithm)
        return found.trials.drop(columns="seconds")

    whole = run("whole", 7)
    run("parts", 3)
    pd.testing.assert_frame_equal(run("parts", 7), whole)
    assert len(whole.drop_duplicates(["fairness_weight", "learning_rate"])) == 7


@pytest.mark.parametrize("name", ["thesis.txt", "search.json"])
def test_a_folder_that_is_no_search_is_left_as_it_is(hypermodel, halves, tmp_path, name):
    (tmp_path / name).write_text('{"format_version": 1}')
    with pytest.raises(InputError, match="not a search"):
        search(hypermodel(), *halves, directory=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_resuming_with_other_data_or_settings_is_refused(hypermodel, halves, begun):
    with pytest.raises(InputError, match="differs in its data"):
        search(hypermodel(), halves[0][1:], halves[1], directory=begun)
    with pytest.raises(InputError, match="differs in its seed, algorithm"):
        search(hypermodel(seed=1), *halves, directory=begun, algorithm="random")
    with pytest.raises(InputError, match="differs in its space"):
        search(hypermodel(space="default"), *halves, directory=begun)
    with filelock.FileLock(begun / ".lock"), pytest.raises(InputError, match="Another search"):
        search(hypermodel(), *halves, directory=begun)


def stack(units=4, start=None):
    encoder = keras.Sequential([keras.layers.Dense(units), keras.layers.Dense(2)])
    if start is not None:
        encoder.build((None, 9))
        encoder.set_weights([np.full_like(weight, start) for weight in encoder.get_weights()])
    return {"encoder": encoder}


def schedule(rate):
    return keras.callbacks.LearningRateScheduler(lambda epoch: rate / (1 + epoch))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda n: (stack(units=n), []), "configuration of layers"),
        (lambda n: (stack(start=n), []), "starting weights"),
        (lambda n: ({}, [keras.callbacks.EarlyStopping(patience=n)]), "settings of callbacks"),
        (lambda n: ({}, [schedule(n)]), "settings of callbacks"),
        (lambda n: ({}, [keras.callbacks.CSVLogger(f"log{n}.csv")]), None),
    ],
)
def test_resuming_sees_into_encoders_and_callbacks(hypermodel, halves, tmp_path, make, message):
    def claim(number):
        settings, callbacks = make(number)
        with claimed(Job(hypermodel(settings=settings), [halves], callbacks, tmp_path)):
            (tmp_path / "trials/0/model").mkdir(parents=True, exist_ok=True)

    claim(3)
    claim(3)
    if message is None:
        claim(4)
    else:
        with pytest.raises(InputError, match=f"differs in its {message}"):
            claim(4)


@pytest.mark.slow
@pytest.mark.parametrize("content", ["", "{}", '{"format_version": 1, "status": "completed"}'])
def test_damaged_files_cost_only_their_own_trials(hypermodel, halves, three_trials, begun, content):
    for path in [*begun.glob("oracle/**/*.json"), begun / "trials/1/result.json"]:
        path.write_text(content)
    (begun / "trials/2/model/weights.npz").write_text(content)
    before, after = three_trials.trials, search(hypermodel(), *halves, directory=begun, trials=3).trials
    assert after["objective"].tolist() == before["objective"].tolist()
    assert (after["seconds"] == before["seconds"]).tolist() == [True, False, False]


@pytest.mark.parametrize(
    "content", ["", "[]", '{"format_version": 1}', '{"format_version": 1, "identity": {}}']
)
def test_a_damaged_description_is_named_and_nothing_is_lost(hypermodel, halves, begun, content):
    (begun / "search.json").write_text(content)
    for use in (lambda: SearchResult(begun), lambda: search(hypermodel(), *halves, directory=begun)):
        with pytest.raises(InputError, match=r"search\.json is damaged"):
            use()
    assert len(list(begun.glob("trials/*/model"))) == 3


def test_a_search_of_the_first_release_goes_on_over_its_own_default_space(hypermodel, halves, begun):
    description = json.loads((begun / "search.json").read_text())
    kept = "data schema methods budget weights space settings k seed callbacks algorithm"
    description["identity"] = {name: description["identity"][name] for name in kept.split()}
    description["identity"]["space"]["adversarial"]["fairness_weight"]["default"] = 1.0
    (begun / "search.json").write_text(json.dumps(description))
    for path in begun.glob("trials/*/result.json"):
        path.write_text(
            json.dumps({name: x for name, x in json.loads(path.read_text()).items() if name != "values"})
        )
    before = SearchResult(begun).trials
    for count in (4, 5):
        after = search(hypermodel(space="default"), *halves, directory=begun, trials=count).trials
    assert list(after.columns) == list(before.columns)
    assert after["seconds"][:3].tolist() == before["seconds"].tolist()
    assert after["fairness_weight"].nunique() == 5
