"""What fresh models can still read of the group, from the inputs or a representation."""
