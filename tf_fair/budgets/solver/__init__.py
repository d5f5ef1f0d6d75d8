"""Finds the shifts that keep the most relevance within the limits, for any scorer's plain arrays."""
