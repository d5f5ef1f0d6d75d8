import os
import subprocess
import sys

import pytest


@pytest.mark.slow
def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path):
    rows = "".join(f"{score},{'Zürich' if score % 2 else 'Bern'}\n" for score in range(100))
    (tmp_path / "scored.csv").write_text(f"score,town\n{rows}", encoding="utf-8")
    command = [sys.executable, "-m", "tf_fair", "audit", tmp_path / "scored.csv", "--out", tmp_path / "audit"]
    flags = ["--score", "score", "--sensitive", "town", "--top-share", "0.5"]
    printed = subprocess.check_output([*command, *flags], env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert rb"Z\xfcrich" in printed
