"""Reads what is audited from a table: the people, their decisions, their clicks and their features."""

from tf_fair.audit.inputs._features import encode_columns
from tf_fair.audit.inputs._population import Audited, read_population
from tf_fair.audit.inputs._rule import check_rule, cut_at, given_decisions
