"""The stated limits of a table. docs/data.md lists the same figures."""

from tf_fair.errors import InputError

MAX_COLUMNS = 5_000
MAX_GROUPS = 200
MAX_CROSSED_GROUPS = 4_000  # For a model whose limits are held for each sensitive column apart.
MAX_NUMERIC_GROUPS = 30  # A sensitive column with more distinct numbers is a measurement, such as age.
MAX_STRATA = 5_000
MAX_COUNTED_PEOPLE = 10_000_000
MAX_CLASSES = 100
MAX_POSITION = 10_000
MAX_CELL_CHARACTERS = 10_000_000
MAX_VECTOR_LENGTH = 8_192
MAX_SCORE = 1e150  # Sums of squares stay finite.

# Training streams a Parquet file with more rows.
MAX_LOADED_ROWS = 500_000

# A job reads so much of a tf.data.Dataset that does not know its length, and then takes it for endless.
MAX_UNCOUNTED_ROWS = 1_000_000

# The limits of the xlsx format, less the header's row.
MAX_WORKSHEET_ROWS = 1_048_575
MAX_WORKSHEET_CHARACTERS = 32_767

# Past these nothing is refused: rarer values encode as unseen, and later words are not read.
MAX_CATEGORIES = 300
MAX_VOCABULARY = 20_000
MAX_WORDS = 100


def check_width(column_count: int, source: str = "The table") -> None:
    if column_count > MAX_COLUMNS:
        raise InputError(
            f"{source} has {column_count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep only the columns that matter, with one row per person."
        )
