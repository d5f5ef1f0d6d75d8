"""Cells as people write them: numbers, dates, texts and gaps. Files and schemas read them alike."""

from tf_fair.data.cells._dates import iso_dates, parse_dates, times_of_day
from tf_fair.data.cells._distinct import MISSING_TOKENS, Distinct, find_value, match_texts, spelling_of
from tf_fair.data.cells._missing import DOUBTFUL_WORDS, blank, blank_table, could_name, notify_gaps
from tf_fair.data.cells._numbers import has_leading_zeros, parse_numbers, readings
from tf_fair.data.cells._values import holds_numbers, to_days, to_moments, to_numbers
