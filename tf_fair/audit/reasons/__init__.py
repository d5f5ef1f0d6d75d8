"""Why one person got their score."""

from tf_fair.audit.reasons._explain import explain_scores, reference_row
