import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tf_fair.errors import ExportError, InputError
from tf_fair.export import PublishedModel, publish
from tf_fair.export._publish import export_to
from tf_fair.models import DirectRanker
from tf_fair.serving import _staging


def stage(base_path, text=""):
    with _staging.staging_folder(base_path) as folder:
        (folder / "saved_model.pb").write_text(text)
        return _staging.promote(folder)


def names(folder):
    return sorted(entry.name for entry in folder.iterdir() if entry.name != ".issued")


def test_the_first_version_is_1_and_others_may_read_it(version):
    assert names(version.parent) == ["1"]
    assert version.stat().st_mode == version.parent.stat().st_mode


def test_the_next_version_follows_the_highest_that_a_server_sees(tmp_path):
    for name in ("9", "010", "99-old"):
        (tmp_path / name).mkdir()
    assert stage(tmp_path).name == "11"


def test_a_removed_versions_number_is_never_used_again(ranker, tmp_path):
    for _ in range(2):
        shutil.rmtree(stage(tmp_path))
    assert stage(tmp_path).name == "3"
    with pytest.raises(InputError, match="has had a version 2"):
        export_to(ranker, tmp_path / "2")


@pytest.mark.slow
def test_an_exact_path_replaces_a_saved_model_and_nothing_else(small_schema, people, version, tmp_path):
    model, path = DirectRanker(small_schema), shutil.copytree(version, tmp_path / "model")
    assert export_to(model, path) == path
    assert PublishedModel(path).score(people) == pytest.approx(model.predict(people), abs=1e-5)
    with pytest.raises(InputError, match="never replaced"):
        export_to(model, tmp_path)
    assert names(tmp_path) == ["model"]


@pytest.mark.slow
def test_two_concurrent_exports_get_two_versions(small_schema, people, tmp_path):
    models = [DirectRanker(small_schema, seed=seed) for seed in (1, 2)]
    with ThreadPoolExecutor() as pool:
        versions = list(pool.map(lambda model: publish(model, tmp_path), models))
    assert names(tmp_path) == ["1", "2"]
    for model, version in zip(models, versions, strict=True):
        assert PublishedModel(version).score(people) == pytest.approx(model.predict(people), abs=1e-5)


def test_exports_that_choose_the_same_number_overwrite_nothing(tmp_path, monkeypatch):
    barrier, listed, list_versions = threading.Barrier(6), threading.local(), _staging.list_versions

    def list_together(base_path):
        versions = list_versions(base_path)
        if not hasattr(listed, "once"):
            listed.once = barrier.wait(timeout=60)
        return versions

    monkeypatch.setattr(_staging, "list_versions", list_together)
    with ThreadPoolExecutor(6) as pool:
        versions = list(pool.map(lambda text: stage(tmp_path, text), "abcdef"))
    assert names(tmp_path) == list("123456")
    assert [(version / "saved_model.pb").read_text() for version in versions] == list("abcdef")


def test_a_killed_export_leaves_no_version_and_the_next_one_tidies_up(tmp_path):
    # By path, to spare the child from importing TensorFlow.
    script = """
import pathlib, runpy, sys
with runpy.run_path(sys.argv[1])["staging_folder"](pathlib.Path(sys.argv[2])) as folder:
    (folder / "saved_model.pb").write_text("half")
    print(folder.name, flush=True)
    input()
"""
    command = [sys.executable, "-c", script, _staging.__file__, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        unfinished = process.stdout.readline().strip()
        stage(tmp_path)
        assert unfinished in names(tmp_path), "a living export's folder was removed"
        process.kill()
    assert [name for name in names(tmp_path) if name.isdigit()] == ["1"]
    stage(tmp_path)
    assert names(tmp_path) == ["1", "2"]


def test_a_wrong_destination_is_refused_with_the_fix(ranker, version):
    with pytest.raises(InputError, match="is one version"):
        publish(ranker, version)
    with pytest.raises(InputError, match="is a file"):
        publish(ranker, version / "saved_model.pb")
    with pytest.raises(InputError, match="local folder"):
        publish(ranker, "gs://bucket/model")
    with pytest.raises(ExportError, match="Could not write"):
        publish(ranker, version / "saved_model.pb" / "model")


@pytest.mark.parametrize("fact", [float("nan"), {"a set"}])
def test_a_card_that_json_cannot_hold_is_refused(ranker, tmp_path, fact):
    with pytest.raises(InputError, match="`model_card`"):
        publish(ranker, tmp_path, model_card={"rnd": fact})
    assert names(tmp_path) == []


@pytest.mark.parametrize("file", ["assets.extra/schema.json", "saved_model.pb", "variables/variables.index"])
def test_a_damaged_version_is_refused_in_plain_words(version, tmp_path, file):
    copy = shutil.copytree(version, tmp_path / "1")
    (copy / file).write_bytes((copy / file).read_bytes()[:40])
    with pytest.raises(InputError, match="is damaged"):
        PublishedModel(copy)
