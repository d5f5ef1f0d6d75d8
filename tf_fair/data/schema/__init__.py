"""What a table means: its task, features, label, groups and splits."""
