"""What a model may do with the group to meet a limit."""
