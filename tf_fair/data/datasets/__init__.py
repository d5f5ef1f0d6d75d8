"""The named data sets: bundled, downloaded or generated."""

from tf_fair.data.datasets._named import DATASET_NAMES, load_dataset
