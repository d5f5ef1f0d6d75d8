"""Wikipedia talk-page comments, from whichever of two corpora is in the data folder."""

from pathlib import Path

import numpy as np
import pandas as pd

from tf_fair.data._messages import notify
from tf_fair.data.datasets._sources import data_folder, sha256_of
from tf_fair.data.schema._task import Task
from tf_fair.errors import InputError

# No checksum is known for these, so they are not downloaded.
_WIKI_TALK = {
    "toxicity_annotated_comments.tsv": "https://ndownloader.figshare.com/files/7394542",
    "toxicity_annotations.tsv": "https://ndownloader.figshare.com/files/7394539",
}
_JIGSAW = "jigsaw_train_comments.csv.xz"
_JIGSAW_SHA256 = "b39f1345ef4a997a78244c98b824fd0a45bc9e8398b6a5933584a07201f990fa"


def _wiki_talk(comments_file: Path, ratings_file: Path) -> pd.DataFrame:
    try:
        comments = pd.read_csv(comments_file, sep="\t", usecols=["rev_id", "comment"], keep_default_na=False)
        ratings = pd.read_csv(ratings_file, sep="\t", usecols=["rev_id", "toxicity"])
    except ValueError as error:
        raise InputError(
            f"The files in {comments_file.parent} are damaged ({error}). Save them again."
        ) from error
    rated = comments.join(ratings.groupby("rev_id")["toxicity"].mean(), on="rev_id", how="inner")
    text = rated["comment"].str.replace("NEWLINE_TOKEN|TAB_TOKEN", " ", regex=True)
    return pd.DataFrame({"comment": text, "toxic": (rated["toxicity"] > 0.5).astype(int)}).reset_index(
        drop=True
    )


def _jigsaw(file: Path) -> pd.DataFrame:
    if sha256_of(file) != _JIGSAW_SHA256:
        raise InputError(f"{file} is not the known file, whose contents have the SHA-256 {_JIGSAW_SHA256}.")
    notify(
        "Loading Jigsaw's toxic comments. The papers used the related Wiki Talk corpus, so figures differ."
    )
    table = pd.read_csv(file, keep_default_na=False)
    return pd.DataFrame({"comment": table["text"], "toxic": table["is_offensive"]})


def wiki() -> tuple[pd.DataFrame, Task]:
    folder = data_folder() / "wiki"
    files = [folder / name for name in _WIKI_TALK]
    if all(file.is_file() for file in files):
        frame, corpus = _wiki_talk(*files), "wiki-talk"
    elif (folder / _JIGSAW).is_file():
        frame, corpus = _jigsaw(folder / _JIGSAW), "jigsaw"
    else:
        steps = " and ".join(f"{url} as {folder / name}" for name, url in _WIKI_TALK.items())
        raise InputError(f"Wiki Talk has no known checksum, so it is not downloaded for you. Save {steps}.")
    frame["mentions_gay"] = np.where(frame["comment"].str.contains(r"\bgay\b", case=False), "yes", "no")
    frame.attrs["corpus"] = corpus
    return frame, Task("toxic", "mentions_gay", protected="yes", text="comment", high_is_bad=True)
