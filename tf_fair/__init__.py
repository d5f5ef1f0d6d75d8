"""Fair ranking and classification for TensorFlow."""
