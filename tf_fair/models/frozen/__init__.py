"""A fitted model, which may be a user's own, as a graph from raw columns to scores."""
