"""The reasons for an adverse decision: the inputs in which a person falls furthest behind their peers.

A typical person would not do as the reference. Under a cut at the top tenth, many who are passed over are
better than typical in everything.
"""

import numpy as np
import pandas as pd

from tf_fair.audit.reasons._explain import checked_scores, rows_per_call
from tf_fair.audit.reasons._peers import PEER_COUNT, Inputs, Merit, Peers
from tf_fair.audit.reasons._words import inputs_in_words
from tf_fair.data import Schema

_MOST_REASONS = 4
_LEAST_SHARE_OF_FIRST = 0.1
_ROUNDING = 2e-7  # Of 32-bit scores, as a share of their size.
_NO_INPUT = "the place in the list, and no input"


def shortfalls(merit: Merit, people: Inputs, peers: Peers) -> np.ndarray:
    """`[people, inputs]`: how much of the gap to the peers' mean merit is due to each input.

    These are Shapley values, sampled with one order of the inputs for each peer.
    """
    count, width = len(peers.rows), len(people)
    random = np.random.default_rng(0)
    turns = np.array([random.permutation(width) for _ in range(PEER_COUNT // 2)])
    turns = np.concatenate([turns, width - 1 - turns])
    # At each step one more input goes from the peer's value to the person's.
    shape, per_call = (PEER_COUNT, width + 1), rows_per_call(people)
    result, per_chunk = np.empty((count, width)), max(1, per_call // (PEER_COUNT * (width + 1)))

    def merits(person: np.ndarray, peer: np.ndarray, step: np.ndarray) -> np.ndarray:
        mixed = {}
        for place, (name, values) in enumerate(people.items()):
            is_own = (turns[peer, place] < step).reshape(-1, *[1] * (values.ndim - 1))
            mixed[name] = np.where(is_own, values[person], peers.inputs[name][peers.rows[person, peer]])
        return checked_scores(merit(mixed), len(person))

    for start in range(0, count, per_chunk):
        size = min(per_chunk, count - start)
        trials = np.indices((size, *shape)).reshape(3, -1)
        trials[0] += start
        parts = np.split(trials, range(per_call, trials.shape[1], per_call), axis=1)
        values = np.concatenate([merits(*part) for part in parts]).reshape(size, *shape)
        losses = np.take_along_axis(-np.diff(values), turns[None], axis=2).mean(axis=1)
        is_real = np.abs(losses) > _ROUNDING * np.abs(values).max(axis=(1, 2))[:, None]
        result[start : start + size] = losses * is_real
    return result


def adverse_reasons(
    frame: pd.DataFrame, schema: Schema, by_input: np.ndarray, by_correction: np.ndarray, correction: str
) -> list[str]:
    """For each person, their own values of the inputs that count most against them, the largest first.

    A correction that counts against them is named however small it is. Nobody else's values are shown.
    """
    describe, reasons = inputs_in_words(frame, schema), []
    for row, (inputs, corrected) in enumerate(zip(by_input, by_correction, strict=True)):
        least = _LEAST_SHARE_OF_FIRST * max(inputs.max(), corrected, 0)
        largest = np.argsort(-inputs, kind="stable")[: _MOST_REASONS - int(corrected > 0)]
        found = [(inputs[column], describe(row, column)) for column in largest if inputs[column] > least]
        if corrected > 0:
            found.append((corrected, correction))
        found.sort(key=lambda reason: -reason[0])
        reasons.append("; ".join(words for _, words in found) or _NO_INPUT)
    return reasons
