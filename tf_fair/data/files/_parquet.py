"""Parquet, as one file or as a folder of parts."""

import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from tf_fair.data._messages import listing
from tf_fair.data.files._opening import STANDARD_INPUT, format_of
from tf_fair.errors import InputError


def is_parquet(path: Path) -> bool:
    """Whether the path is a folder or a Parquet file, which can be read in pieces. A pipe is left unread."""
    if str(path) == STANDARD_INPUT or not (path.is_file() or path.is_dir()):
        return False
    if path.is_dir():
        return True
    with path.open("rb") as file:
        return format_of(file, path) == ".parquet"


def open_folder(folder: Path) -> ds.Dataset:
    """Every Parquet file below the folder, in order. Folders such as `year=2024` become columns."""
    if (folder / "_delta_log").exists() or any(folder.glob("metadata/*.metadata.json")):
        raise InputError(
            "It is a Delta or Iceberg table, whose files include deleted rows. Export it as Parquet."
        )
    visible = [
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    ]
    # Padding the numbers puts part-2 before part-10.
    files = sorted(
        map(str, filter(is_parquet, visible)), key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name)
    )
    if not files:
        raise InputError("It is a folder without Parquet files. Name the file that holds the table.")
    schemas = [pq.read_schema(file).remove_metadata() for file in files]
    for file, schema in zip(files, schemas, strict=True):
        if odd := {
            name for name in {*schema.names} ^ {*schemas[0].names} if not name.startswith("__index_level_")
        }:
            raise InputError(
                f"Only one of {files[0]} and {file} has {listing(sorted(odd))}. Keep one table in a folder."
            )
    inside = pa.unify_schemas(schemas, promote_options="permissive")
    options = {"format": "parquet", "partition_base_dir": str(folder)}
    # A folder's name is text, like a cell of a CSV: `query=01` is not `query=1`.
    keys = pa.schema(
        (field.name, pa.string())
        for field in ds.dataset(files, partitioning="hive", **options).schema
        if field.name not in inside.names
    )
    return ds.dataset(
        files, pa.unify_schemas([inside, keys]), partitioning=ds.partitioning(keys, flavor="hive"), **options
    )


def files_of(path: Path) -> list[tuple[str, dict[str, str]]]:
    """The file, or each of a folder's files with the columns that its path stands for."""
    if not path.is_dir():
        return [(str(path), {})]
    parts = open_folder(path).get_fragments()
    return [(part.path, ds.get_partition_keys(part.partition_expression)) for part in parts]


def count_rows(path: Path) -> int:
    return int(open_folder(path).count_rows() if path.is_dir() else pq.read_metadata(path).num_rows)


def pieces(path: Path, rows: int) -> Iterator[pa.Table]:
    """Pieces of at most `rows`. A table without rows is one piece."""
    if not path.is_dir():
        with path.open("rb") as file:
            parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            is_empty = not parquet.metadata.num_rows
            yield from [parquet.read()] if is_empty else map(pa.table, parquet.iter_batches(rows))
    elif not (parts := open_folder(path)).count_rows():
        yield parts.to_table()
    else:
        for part in parts.get_fragments():
            batches = part.to_batches(parts.schema, batch_size=rows, batch_readahead=1)
            yield from (pa.table(batch) for batch in batches if len(batch))
