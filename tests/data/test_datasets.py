import hashlib
import io
import os
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pooch
import pytest
import requests

from tf_fair.data import Schema, load_dataset, read_table
from tf_fair.data.datasets._sources import Source, fetch
from tf_fair.errors import DataWarning, InputError

FOLDER = os.environ.get("TF_FAIR_DATA")
needs_files = pytest.mark.skipif(not FOLDER, reason="TF_FAIR_DATA does not name a folder with the data files")
CONTENT = b"a,b\n1,2\n"


def case(*values):
    return pytest.param(*values, marks=needs_files, id=values[0])


@pytest.mark.parametrize(
    ("name", "rows", "protected_rows", "features", "kind"),
    [
        ("adult", 48_842, 16_192, 12, "binary"),
        ("german", 1_000, 310, 19, "binary"),
        case("compas", 6_150, 3_696, 7, "graded"),
        case("compas-recidivism", 6_150, 3_696, 7, "binary"),
        case("bank", 41_188, 1_687, 18, "binary"),
        case("bank-over-40", 41_188, 17_420, 18, "binary"),
        case("law-race", 19_567, 1_282, 2, "graded"),
        case("law-gender", 21_791, 9_537, 2, "graded"),
        case("w3c", 12_190, 1_261, 5, "real"),
        case("engineering-gender", 2_403, 488, 4, "real"),
        case("engineering-highschool", 2_403, 838, 4, "real"),
    ],
)
@pytest.mark.filterwarnings('ignore:Column "relationship" gives the group away')
@pytest.mark.filterwarnings("error::tf_fair.errors.DataWarning")
def test_named_sets_have_their_known_counts(name, rows, protected_rows, features, kind):
    frame, task = load_dataset(name)
    schema = Schema.infer(frame, task)
    assert (len(frame), len(schema.features), schema.label.kind) == (rows, features, kind)
    assert (schema.targets(frame).groups == schema.protected).sum() == protected_rows
    assert task.high_is_bad == name.startswith("compas")


@pytest.mark.parametrize(("name", "positives"), [("adult", 11_687), ("german", 700)])
def test_bundled_sets_need_no_folder(monkeypatch, tmp_path, name, positives):
    monkeypatch.setenv("TF_FAIR_DATA", str(tmp_path))
    frame, task = load_dataset(name)
    assert (frame[task.label] == task.positive).sum() == positives


@pytest.mark.slow
@needs_files
def test_the_jigsaw_corpus_is_announced():
    with pytest.warns(DataWarning, match="Jigsaw"):
        frame, _ = load_dataset("wiki")
    assert (frame.attrs["corpus"], len(frame), frame["toxic"].sum()) == ("jigsaw", 159_571, 16_225)
    assert frame.loc[frame["mentions_gay"] == "yes", "toxic"].agg(["size", "sum"]).tolist() == [866, 515]


def test_wiki_talk_is_toxic_above_half_of_the_ratings(monkeypatch, tmp_path):
    monkeypatch.setenv("TF_FAIR_DATA", str(tmp_path))
    with pytest.raises(InputError, match=r"7394542 as .*toxicity_annotated_comments\.tsv"):
        load_dataset("wiki")
    (folder := tmp_path / "wiki").mkdir()
    (folder / "toxicity_annotated_comments.tsv").write_text(
        "rev_id\tcomment\n1\taNEWLINE_TOKENGay\n2\tGaye\n"
    )
    (folder / "toxicity_annotations.tsv").write_text("rev_id\ttoxicity\n2\t1\n1\t1\n1\t0\n")
    frame, _ = load_dataset("wiki")
    assert frame.to_numpy().tolist() == [["a Gay", 0, "yes"], ["Gaye", 1, "no"]]
    assert frame.attrs["corpus"] == "wiki-talk"


@needs_files
def test_a_real_letor_file():
    frame = read_table(Path(FOLDER, "letor", "test.txt"))
    assert (frame.shape, frame["qid"].nunique()) == ((2_874, 48), 156)
    assert (frame.groupby("qid")["label"].max() == 0).sum() == 51


def test_toy_loans_follow_their_equation():
    frame, _ = load_dataset("toy-loans", rows=20_000, seed=1)
    assert (frame["x2"] == 20_000 * frame["s"]).all()
    np.testing.assert_allclose(frame.groupby("s")["y"].mean(), [15 / 50, 35 / 50], atol=0.02)


def test_toy_gaussians_differ_in_place_and_spread_but_not_in_label():
    by_group = load_dataset("toy-gaussians", rows=20_000)[0].groupby("s")
    np.testing.assert_allclose(by_group.mean(), [[-2, -2, 0.5], [3, 2, 0.5]], atol=0.04)
    np.testing.assert_allclose(by_group[["x1", "x2"]].std(), [[0.6, 1], [1.2, 0.7]], atol=0.04)


@pytest.mark.parametrize("name", ["toy-loans", "toy-gaussians"])
def test_the_seed_decides_a_toy_set(name):
    first, again, other = (load_dataset(name, rows=9, seed=seed)[0] for seed in (1, 1, 2))
    assert (len(first), first.equals(again), first.equals(other)) == (9, True, False)


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [("adlut", None, '"adult"'), ("adult", 5, "generated"), ("toy-loans", 0, "1 or more")],
)
def test_bad_requests(name, rows, message):
    with pytest.raises(InputError, match=message):
        load_dataset(name, rows=rows)


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.delenv("TF_FAIR_DATA", raising=False)
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def publish(monkeypatch, tmp_path):
    """Serves bytes on the loopback interface, as a Source that expects CONTENT."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def publish(content, member=None):
            (tmp_path / "published").write_bytes(content)
            url = f"http://127.0.0.1:{server.server_port}/published"
            return Source("set/t.csv", url, hashlib.sha256(CONTENT).hexdigest(), member)

        yield publish
        server.shutdown()


def test_a_download_is_cached_and_a_damaged_copy_replaced(cache, publish):
    source = publish(CONTENT)
    fetch(source).write_bytes(b"cut")
    assert fetch(source).read_bytes() == CONTENT
    publish(b"gone")
    assert fetch(source) == cache / "set" / "t.csv"


def test_a_member_is_taken_from_an_archive(cache, publish):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("inner/t.csv", CONTENT)
    assert fetch(publish(packed.getvalue(), "inner/t.csv")).read_bytes() == CONTENT


def test_a_wrong_download_is_not_kept(cache, publish):
    with pytest.raises(InputError, match="checksum"):
        fetch(publish(b"something else"))
    assert not list((cache / "set").iterdir())


def test_without_a_network_the_message_says_which_file_goes_where(cache, monkeypatch):
    def offline(*_, **__):
        raise requests.ConnectionError

    monkeypatch.setattr(requests, "get", offline)
    with pytest.raises(InputError, match=r"no connection.*bank-additional\.zip as .*TF_FAIR_DATA") as error:
        load_dataset("bank")
    assert str(cache / "bank" / "bank-additional-full.csv") in str(error.value)


def test_a_named_folder_is_checked_and_never_written_to(monkeypatch, tmp_path, publish):
    monkeypatch.setenv("TF_FAIR_DATA", str(tmp_path))
    source = publish(CONTENT)
    with pytest.raises(InputError, match=r"t\.csv is missing"):
        fetch(source)
    (tmp_path / "set").mkdir()
    (tmp_path / source.path).write_text("edited")
    with pytest.raises(InputError, match="differs from the published file"):
        fetch(source)
