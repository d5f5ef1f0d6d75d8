"""The named data sets: bundled, downloaded or generated."""
