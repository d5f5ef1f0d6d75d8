import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tf_fair.cli import main
from tf_fair.errors import DataWarning, InputError
from tf_fair.serving import Client, _rollback, rollback
from tf_fair.serving._staging import promote, staging_folder


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.slow
def test_a_rollback_under_load_loses_no_request_and_no_file(
    start_builtin, exports, models, people, scores, wait_until
):
    server, stop, answers = start_builtin(), threading.Event(), []
    server.add_version(exports[1])
    wait_until(lambda: "Version 2 of ranker is loaded." in server.log)
    before = contents(server.base_path)

    def call_until_stopped():
        client = Client(server.rest, "ranker")
        while not stop.wait(0.02):
            answers.append(client.score(people))

    with ThreadPoolExecutor(1) as pool:
        caller = pool.submit(call_until_stopped)
        try:
            wait_until(lambda: answers)
            with pytest.warns(DataWarning, match='differ in "job"'):
                assert rollback(server.base_path).name == "3"
            wait_until(lambda: caller.done() or np.allclose(answers[-1], scores, atol=1e-5))
        finally:
            stop.set()
        caller.result()
    assert answers[0] == pytest.approx(models[1].predict(people), abs=1e-5)
    assert before.items() <= contents(server.base_path).items()


def test_a_second_rollback_goes_further_back_and_never_to_a_withdrawn_model(tmp_path, monkeypatch, capsys):
    def add(number, model):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / "saved_model.pb").write_text(model)

    def back(**options):
        return (rollback(tmp_path, **options) / "saved_model.pb").read_text()

    monkeypatch.setattr(_rollback, "_check_loads", lambda *_: None)
    for number, model in enumerate(["first", "second", "withdrawn"], 1):
        add(number, model)
    assert back() == "second"
    add(5, "fixed")
    assert [back(), back()] == ["second", "first"]
    with pytest.raises(InputError, match="no version before 1"):
        back()
    with pytest.raises(InputError, match="same model as 7"):
        back(to=1)
    with pytest.raises(InputError, match="no version 9"):
        back(to=9)
    assert main(["rollback", str(tmp_path), "--to", "5"]) == 0
    assert "a copy of version 5" in capsys.readouterr().out
    assert (tmp_path / "8/saved_model.pb").read_text() == "fixed"


def test_a_version_that_would_not_load_is_refused(exports, tmp_path):
    for number in "12":
        shutil.copytree(exports[0], tmp_path / number)
    (tmp_path / "1/variables/variables.index").write_bytes(b"")
    with pytest.raises(InputError, match="Version 1 is damaged"):
        rollback(tmp_path)
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["1", "2"]


def test_an_export_that_lands_during_a_rollback_stays_in_service(tmp_path, monkeypatch):
    def export(model):
        with staging_folder(tmp_path) as folder:
            (folder / "saved_model.pb").write_text(model)
            promote(folder)

    export("first"), export("faulty")
    monkeypatch.setattr(_rollback, "_check_loads", lambda *_: export("mended"))
    with pytest.raises(InputError, match="Version 3 was published meanwhile"):
        rollback(tmp_path)
    assert sorted(entry.name for entry in tmp_path.iterdir()) == [".issued", "1", "2", "3"]
    assert (tmp_path / "3/saved_model.pb").read_text() == "mended"
