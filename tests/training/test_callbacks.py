"""The stock callbacks and ours, each by its effect."""

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from keras import callbacks
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tf_fair.errors import DivergedError, InputError
from tf_fair.models import DirectRanker
from tf_fair.training import CosineDecay, ReversalSchedule


@pytest.fixture
def fit(model, people):
    """With `worsening`, validation labels are upside down, so every epoch looks worse than the last."""

    def run(*hooks, epochs=3, worsening=False, **options):
        validation = people.assign(grade=2 - people["grade"]) if worsening else people
        options = {"steps_per_epoch": 20, "verbose": 0} | options
        return model.fit(
            people, validation_data=validation, epochs=epochs, callbacks=hooks, **options
        ).history

    return run


def poison(model, at_epoch):
    def spoil(epoch, logs):
        if epoch == at_epoch:
            model.head.kernel.assign(np.full((8, 1), np.nan, np.float32))

    return callbacks.LambdaCallback(on_epoch_begin=spoil)


def test_early_stopping_stops_and_restores_the_best_epoch(model, people, fit):
    history = fit(callbacks.EarlyStopping(patience=2, restore_best_weights=True), epochs=9, worsening=True)
    assert len(history["loss"]) == 3
    assert model.evaluate(people.assign(grade=2 - people["grade"]))[0] == history["val_loss"][0]


@pytest.mark.parametrize("name", ["best.keras", "best.weights.h5"])
def test_model_checkpoint_keeps_the_best_epoch(model, people, fit, tmp_path, name):
    path, weights_only = str(tmp_path / name), name.endswith("h5")
    checkpoint = callbacks.ModelCheckpoint(
        path, monitor="val_auc", mode="min", save_best_only=True, save_weights_only=weights_only
    )
    history = fit(checkpoint)
    if weights_only:
        model.load_weights(path)
    best = model if weights_only else keras.models.load_model(path)
    assert best.evaluate(people, return_dict=True)["auc"] == min(history["val_auc"]) < history["val_auc"][-1]


def test_reduce_lr_on_plateau_reaches_the_compiled_loop(fit):
    losses = fit(callbacks.ReduceLROnPlateau(factor=1e-9, patience=1), epochs=4, worsening=True)["val_loss"]
    assert losses[1] > losses[0] + 0.1
    assert losses[3] == pytest.approx(losses[1])


def test_cosine_decay_follows_the_cosine(model, fit):
    rates = []
    note = callbacks.LambdaCallback(
        on_epoch_end=lambda *_: rates.append(model.optimizer.learning_rate.numpy())
    )
    fit(CosineDecay(0.04), note)
    assert rates == pytest.approx([0.02 + 0.01 * 3**0.5, 0.02, 0.02 - 0.01 * 3**0.5])  # At 30, 90 and 150°.


def test_csv_logger_and_the_progress_bar_show_the_history(fit, tmp_path, capsys):
    history = fit(callbacks.CSVLogger(str(tmp_path / "log.csv")), verbose=1)
    logged = pd.read_csv(tmp_path / "log.csv", index_col="epoch")
    np.testing.assert_allclose(logged[list(history)], pd.DataFrame(history))
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("Epoch 3/3", "20/20", "val_ndcg@50"))


def test_tensorboard_records_training_and_validation(fit, tmp_path):
    history = fit(callbacks.TensorBoard(str(tmp_path), histogram_freq=1))
    for folder, tag, key in (("train", "epoch_loss", "loss"), ("validation", "epoch_rnd", "val_rnd")):
        events = EventAccumulator(str(tmp_path / folder)).Reload().Tensors(tag)
        assert [tf.make_ndarray(event.tensor_proto) for event in events] == pytest.approx(history[key])


def test_backup_and_restore_ends_where_an_unbroken_fit_does(model, restart, people, fit, tmp_path):
    def crash(epoch, logs):
        if epoch == 2:
            raise ConnectionError

    fit(epochs=4)
    unbroken = model.predict(people)
    restart()
    with pytest.raises(ConnectionError):
        fit(
            callbacks.BackupAndRestore(str(tmp_path)),
            callbacks.LambdaCallback(on_epoch_begin=crash),
            epochs=4,
        )
    restart()
    assert len(fit(callbacks.BackupAndRestore(str(tmp_path)), epochs=4)["loss"]) == 2
    np.testing.assert_array_equal(model.predict(people), unbroken)
    assert len(fit()["loss"]) == 3


def test_terminate_on_nan_ends_the_fit_and_no_broken_epoch_is_saved(model, fit, tmp_path):
    checkpoint = callbacks.ModelCheckpoint(str(tmp_path / "{epoch}.weights.h5"), save_weights_only=True)
    history = fit(poison(model, 1), callbacks.TerminateOnNaN(), checkpoint)
    assert np.isfinite(history["loss"]).tolist() == [True, False]
    assert [path.name for path in tmp_path.iterdir()] == ["1.weights.h5"]


def test_divergence_is_an_error_and_no_broken_batch_is_saved(model, fit, tmp_path):
    path = str(tmp_path / "{epoch}.weights.h5")
    with pytest.raises(DivergedError, match="epoch 2"):
        fit(poison(model, 1), callbacks.ModelCheckpoint(path, save_weights_only=True, save_freq=10))
    assert [path.name for path in tmp_path.iterdir()] == ["1.weights.h5"]


def test_an_absurd_learning_rate_is_an_error(model, fit):
    model.optimizer.learning_rate.assign(1e38)
    with pytest.raises(DivergedError, match="Lower `learning_rate`"):
        fit()


def test_reversal_schedule_sets_each_epochs_strength(restart, fit):
    steady = fit()["val_loss"]
    restart()
    scheduled = fit(ReversalSchedule(lambda epoch: 0.1 if epoch < 2 else 50))["val_loss"]
    assert scheduled[:2] == steady[:2]
    assert scheduled[2] > steady[2] * 1.2


def test_reversal_schedule_needs_a_reversal(schema, people):
    with pytest.raises(InputError, match="needs a model with a `GradientReversal`"):
        DirectRanker(schema).fit(people, callbacks=[ReversalSchedule(float)], verbose=0)


def test_batch_hooks_run_once_per_compiled_call_and_can_stop_the_fit(model, fit):
    ends = []
    fit(
        callbacks.LambdaCallback(on_batch_end=lambda step, logs: ends.append(step)),
        epochs=1,
        steps_per_epoch=25,
    )
    assert ends == [9, 19, 24]
    fit(callbacks.LambdaCallback(on_batch_end=lambda step, logs: setattr(model, "stop_training", True)))
    assert model.optimizer.iterations.numpy() == 25 + 10
