"""What fresh models can still read of the group, from the inputs or a representation."""

from tf_fair.audit.leakage._leakage import Leakage, measure_leakage
from tf_fair.audit.leakage._section import leakage_section
