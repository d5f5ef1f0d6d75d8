"""Pre-trained word vectors from a word2vec or GloVe text file."""

import functools
from pathlib import Path

import numpy as np

from tf_fair.errors import InputError


def read_word_vectors(path: Path, vocabulary: tuple[str, ...]) -> np.ndarray:
    """One row per word, after a first row for padding. A word that the file lacks is all zeros."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"Cannot read the word vectors in {path}: {error.strerror}.") from error
    return _read(path, (status.st_mtime_ns, status.st_size), vocabulary)


@functools.lru_cache(maxsize=1)  # A search builds many models from one large file.
def _read(path: Path, revision: tuple[int, int], vocabulary: tuple[str, ...]) -> np.ndarray:
    rows = {word: index + 1 for index, word in enumerate(vocabulary)}
    found: dict[int, np.ndarray] = {}
    try:
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines):
                word, _, values = line.strip().replace("\t", " ").partition(" ")
                is_word2vec_header = number == 0 and word.isdigit() and values.isdigit()
                row = rows.get(word.lower())
                # These files list frequent spellings first, so the first match stands for all cases.
                if row and values and row not in found and not is_word2vec_header:
                    found[row] = np.array(values.split(), np.float32)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as UTF-8 lines of a word and its numbers: {error}") from error
    if not found:
        raise InputError(f"{path} has a vector for no word of the text columns. Is it in their language?")
    lengths = sorted({len(vector) for vector in found.values()})
    if len(lengths) > 1 or not all(np.isfinite(vector).all() for vector in found.values()):
        raise InputError(f"The vectors in {path} must be finite and of one length; found lengths {lengths}.")
    vectors = np.zeros((len(rows) + 1, lengths[0]), np.float32)
    vectors[list(found)] = list(found.values())
    return vectors
