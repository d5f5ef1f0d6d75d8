"""A worker process. It reads its job from the chief, and ends when the chief does."""

import os
import pickle
import sys
import threading
from pathlib import Path

from keras_tuner.src.distribute.oracle_client import OracleClient

from tf_fair.tuning._hypermodel import FairHyperModel
from tf_fair.tuning._trials import Job, TrialRunner


def _exit_with_chief() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    schema, arguments, grid, splits, callbacks = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_chief, daemon=True).start()
    hypermodel = FairHyperModel(schema, **arguments)
    job = Job(hypermodel._for_grid() if grid else hypermodel, splits, callbacks, Path(sys.argv[1]))
    TrialRunner(job).work_for(OracleClient(None), os.environ["KERASTUNER_TUNER_ID"], lambda: None)


if __name__ == "__main__":
    main()
