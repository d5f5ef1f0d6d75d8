"""Ranked people, their resamples, and the gaps between groups that every limit is made of."""
