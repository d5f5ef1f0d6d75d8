"""Opens a file, an archive or standard input, and tells the format by its first bytes, else by its suffix."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from tf_fair.data._messages import quote
from tf_fair.errors import InputError

STANDARD_INPUT = "-"
COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ALIASES = {".pq": ".parquet", ".ndjson": ".jsonl", ".xlsm": ".xlsx"}
_UNREADABLE = re.compile(r"\.(xls|xlsb|ods|numbers|json|pkl|feather|sav|dta|zst)")
_SIGNATURES = {
    ".gz": rb"\x1f\x8b",
    ".bz2": rb"BZh[1-9]1AY&SY",
    ".xz": rb"\xfd7zXZ",
    ".zip": rb"PK\x03\x04",
    ".xls": rb"\xd0\xcf\x11\xe0",
    ".parquet": rb"PAR1[^\s -~]",
    ".jsonl": rb'(\xef\xbb\xbf)?\s*\{ *".*\} *([\r\n]|$)',
    ".letor": rb"(\xef\xbb\xbf)?(\s*#.*\n)*\s*[-+.\deE]+[ \t]+(\d+:\S+[ \t]+)*qid:",
}
_DAMAGE = (
    OSError,
    EOFError,
    KeyError,
    SyntaxError,
    ValueError,
    pa.ArrowException,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
)


def suffix_of(path: Path) -> str:
    return _ALIASES.get(path.suffix.lower(), path.suffix.lower())


def _start(file: IO[bytes]) -> bytes:
    start = file.read(1 << 16)
    file.seek(0)
    return start


def format_of(file: IO[bytes], name: Path) -> str:
    start = _start(file)
    return next((found for found, sign in _SIGNATURES.items() if re.match(sign, start)), suffix_of(name))


def _unpack(file: IO[bytes], name: Path, stack: ExitStack) -> tuple[IO[bytes], str]:
    found = format_of(file, name)
    if found in COMPRESSIONS:
        file = stack.enter_context(COMPRESSIONS[found](file, "rb"))
        return file, format_of(file, Path(name.stem) if name.suffix.lower() in COMPRESSIONS else name)
    if found != ".zip" or (suffix_of(name) in (".xlsb", ".ods", ".numbers")):
        return file, suffix_of(name) if found == ".zip" else found
    archive = stack.enter_context(zipfile.ZipFile(file))
    members = [
        member for member in archive.namelist() if not member.endswith("/") and "__MACOSX" not in member
    ]
    if "[Content_Types].xml" in members:
        return file, ".xlsx"
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise InputError("The archive needs a password. Unpack it first.")
    if len(members) != 1:
        raise InputError(f"The archive holds {len(members)} files. Unpack the one with the table.")
    file = stack.enter_context(archive.open(members[0]))
    found = format_of(file, Path(members[0]))
    return file, suffix_of(Path(members[0])) if found == ".zip" else found


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    """Turns whatever goes wrong while a file is read into one message that names it."""
    failure = f"Cannot read {'standard input' if str(path) == STANDARD_INPUT else path}."
    try:
        yield
    except InputError as error:
        raise InputError(f"{failure} {error}") from None
    except UnicodeError as error:
        raise InputError(
            f"{failure} It is not {getattr(error, 'encoding', 'valid')} text. Name its "
            '--encoding: cp1252 for a CSV from Excel on Windows, utf-16 for its "Unicode text".'
        ) from None
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or f"It is damaged, or not what its suffix says ({error})"
        raise InputError(f"{failure} {cause}.") from error


@contextmanager
def open_file(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    """The unpacked bytes, and the usual suffix of their format."""
    with ExitStack() as stack:
        is_piped = str(path) == STANDARD_INPUT
        source = sys.stdin.buffer if is_piped else stack.enter_context(path.open("rb"))
        file, found = _unpack(
            io.BytesIO(source.read()) if is_piped or not source.seekable() else source, path, stack
        )
        if _UNREADABLE.fullmatch(found):
            raise InputError(f"{found} files are not supported. Save it as .csv, .xlsx, .parquet or .jsonl.")
        yield file, found


def decode(file: IO[bytes], encoding: str) -> IO[str]:
    """A byte-order mark is the file's own word on its encoding, and outranks the option."""
    try:
        codec, start = codecs.lookup(encoding).name, _start(file)
        if start.startswith(codecs.BOM_UTF8):
            codec = "utf-8-sig"
        elif start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
            codec = re.sub("-[bl]e$", "", codec)
        return io.TextIOWrapper(file, codec, newline="")
    except LookupError:
        raise InputError(f"--encoding {quote(encoding)} is unknown. Try utf-8, cp1252 or utf-16.") from None
