"""The report's tables and warnings, as data."""
