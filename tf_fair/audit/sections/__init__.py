"""The report's tables and warnings, as data."""

from tf_fair.audit.sections._cautions import cautions
from tf_fair.audit.sections._cuts import cuts, first_page
from tf_fair.audit.sections._groups import (
    group_rows,
    pair_matrix,
    score_histogram,
    shares_by_position,
    top_depth,
)
from tf_fair.audit.sections._impact import impact_table
