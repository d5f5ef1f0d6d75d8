"""Cells as people write them: numbers, dates, texts and gaps. Files and schemas read them alike."""
