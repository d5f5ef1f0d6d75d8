"""Reads what is audited from a table: the people, their decisions, their clicks and their features."""
