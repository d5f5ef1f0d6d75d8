"""A callback that kills its worker. It is a module of its own so that workers can import it."""

import os
import signal
from pathlib import Path

import keras


class Die(keras.callbacks.Callback):
    """Kills the worker once in the trial with weight 1, and every time in the trial with weight 2."""

    def __init__(self, marker):
        super().__init__()
        self.marker = Path(marker)

    def on_epoch_end(self, epoch, logs=None):
        weight = self.model.settings.get("fairness_weight")
        if weight == 1 and not self.marker.exists():
            self.marker.touch()
        elif weight != 2:
            return
        os.kill(os.getpid(), signal.SIGKILL)
