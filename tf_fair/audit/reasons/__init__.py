"""Why one person got their score."""
