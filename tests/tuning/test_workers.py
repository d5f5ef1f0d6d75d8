from pathlib import Path

import pytest

from tf_fair.tuning import search


@pytest.mark.slow
def test_dead_workers_neither_hang_nor_spoil_a_search(hypermodel, halves, tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    from dying import Die

    made = hypermodel(["adversarial", "direct-ranker"], space={"fairness_weight": [2.0, 1.0, 0.5]})
    shared = search(
        made,
        *halves,
        directory=tmp_path / "shared",
        algorithm="grid",
        workers=2,
        callbacks=[Die(tmp_path / "died")],
    ).trials
    alone = search(made, *halves, directory=tmp_path / "alone", algorithm="grid").trials
    assert (tmp_path / "died").exists()
    assert capsys.readouterr().out == ""
    assert shared["status"].tolist() == ["crashed", "completed", "completed", "completed"]
    assert shared["objective"][1:].tolist() == pytest.approx(alone["objective"][1:].tolist(), abs=1e-3)
