"""Telling: sentences, plots and the page, made from the figures of an audit. Needs no TensorFlow."""
