"""Reading and writing tables."""

from tf_fair.data.files._fingerprint import fingerprint
from tf_fair.data.files._parquet import files_of
from tf_fair.data.files._reading import is_streamed, read_chunks, read_table, row_count
from tf_fair.data.files._writing import write_table
