"""Runs a SavedModel's signatures as a server does. Unlike the rest of `serving`, it loads TensorFlow."""
