import subprocess
import sys

import pytest

from tf_fair._files import check_new_folder, new_folder
from tf_fair.errors import InputError

OPTIONS = {"marker": "run.json", "overwrite": True}
WRITER = """
import pathlib, sys
from tf_fair._files import new_folder
with new_folder(pathlib.Path(sys.argv[1]), marker="run.json", overwrite=True) as staged:
    (staged / "run.json").write_text("theirs")
    print(staged, flush=True)
    input()
"""


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_killed_writers_folder_is_cleared_and_a_living_ones_is_not(tmp_path):
    path = tmp_path / "run[1].v2"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WRITER, path], **pipes) as writer:
        staged = tmp_path / writer.stdout.readline().strip()
        with new_folder(path, **OPTIONS) as folder:
            (folder / "run.json").write_text("ours")
        assert (staged / "run.json").read_text() == "theirs"
        writer.kill()
    check_new_folder(path, **OPTIONS)
    assert names_in(tmp_path) == [path.name]
    assert (path / "run.json").read_text() == "ours"


def test_a_run_that_a_killed_writer_had_moved_aside_comes_back(tmp_path):
    for name in (".run.new-0123abcd", ".run.old-0123abcd", ".run.new-0123abcd.notes"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "run.json").write_text(name)
    with pytest.raises(InputError, match="already exists"):
        check_new_folder(tmp_path / "run", marker="run.json", overwrite=False)
    assert names_in(tmp_path) == [".run.new-0123abcd.notes", "run"]
    assert (tmp_path / "run/run.json").read_text() == ".run.old-0123abcd"


@pytest.mark.parametrize("name", ["file/run", "x" * 250, "new/" + "x" * 300 + "/run"])
def test_a_path_that_cannot_be_written_is_found_by_trying(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=f"Cannot write {tmp_path / name}"):
        check_new_folder(tmp_path / name, **OPTIONS)
    assert names_in(tmp_path) == ["file"]
