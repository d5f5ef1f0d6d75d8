"""A worker process. It reads its job and then its trials from the search, and ends when the search does."""

import os
import pickle
import queue
import threading
from typing import Any


def _listen(orders: queue.SimpleQueue[Any]) -> None:
    try:
        with open(0, "rb", closefd=False) as search:
            while True:
                orders.put(pickle.load(search))
    finally:
        os._exit(1)


def main() -> None:
    # Whatever a library or a callback prints goes to the log, and so the imports wait until here.
    replies = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    orders: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(orders,), daemon=True).start()

    import keras
    import keras_tuner

    from tf_fair.errors import InputError
    from tf_fair.tuning._trials import TrialRunner

    job, scripted = pickle.loads(orders.get())
    for registered, kind in scripted.items():
        package, _, name = registered.rpartition(">")
        if package:
            keras.utils.register_keras_serializable(package, name)(kind)
    runner = TrialRunner(job)
    while True:
        number, config = orders.get()
        try:
            pickle.dump(runner.run(number, keras_tuner.HyperParameters.from_config(config)), replies)
        except InputError as error:
            pickle.dump(error, replies)


if __name__ == "__main__":
    main()
