"""From a file to its text: compression, encodings and the limits on both."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from qa_bench.errors import QABenchError
from qa_bench.files.limits import FREE_EXPANSION, MAX_EXPANSION, MAX_LINE
from qa_bench.progress import log

# Those that people save in. Among all that it knows, chardet takes a lone "è" for a rare one.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "iso8859-2", "cp1251", "koi8-r", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp1257", "cp874", "cp932", "euc-jp", "gb18030", "big5", "cp949"),
)
_COMPRESSIONS: dict[str, tuple[bytes, Callable[[BinaryIO], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9]1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\0", lzma.open),
}
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")
HAN = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
"""Chinese and Japanese characters, which are written without spaces."""
_WIDE = f"{HAN}\u3001-\u303f\uff01-\uff65"
_BREAK_IN_WIDE_TEXT = rf"(?<=[{_WIDE}])[^\S\n]*+\n\s*+(?=[{_WIDE}])"
_RAISED = str.maketrans("0123456789+-−–", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻")

JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
"""Numbers stay as they were written: an option 1e3 keeps its text, and ids 1.10 and 1.1 differ."""

WORD = "a Word file"
WORKBOOK = "an Excel workbook"
ZIP = "a zip archive"
TAR = "a tar archive"
PDF = "a PDF file"
ARROW = "a Parquet or Arrow file"
INSPECT = "an Inspect log"
DAMAGED_ZIP = "a zip archive or Office file that is damaged or cut short"

_SIGNATURES = {
    TAR: rb".{257}ustar(  )?\0",
    PDF: rb"%PDF",
    ARROW: rb"PAR1\x15|ARROW1\0|\xff\xff\xff\xff",
    "an old or encrypted Office file": rb"\xd0\xcf\x11\xe0",
    "a Rich Text (RTF) file": rb"\{\\rtf",
    "a 7-Zip archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a Zstandard archive": rb"\x28\xb5\x2f\xfd",
    "an SQLite database": rb"SQLite format 3\0",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a NumPy array": rb"\x93NUMPY",
    "an HDF5 file": rb"\x89HDF",
    "a picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF.{4}WEBP",
}
# Many formats are a zip, with a member that gives them away.
_MEMBERS = {
    WORKBOOK: r"xl/workbook\d*\.xml",
    WORD: r"word/document\d*\.xml",
    "a binary Excel workbook (.xlsb)": r"xl/workbook\.bin",
    "a PowerPoint file": r"ppt/presentation\.xml",
    INSPECT: r"_journal/start\.json|samples/.*_epoch_\d+\.json",
    "an EPUB book": r"META-INF/container\.xml",
    "an OpenDocument file": r"META-INF/manifest\.xml",
    "a Pages, Numbers or Keynote file": r"Index/Document\.iwa",
    "a QTI or other course package": r"imsmanifest\.xml",
}


class _Unpacked(io.RawIOBase):
    """A compressed file's content, refused once it has outgrown the bytes that it came from."""

    def __init__(self, packed: BinaryIO, path: Path, compression: str) -> None:
        self._packed, self._path, self._compression = packed, path, compression
        self._stream = _COMPRESSIONS[compression][1](packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count: int = self._stream.readinto(buffer)
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise QABenchError(
                f"{self._path}: the {self._compression} file is damaged ({error}). "
                "Get a fresh copy."
            ) from error
        check_expansion(self._path, self._packed.tell(), self._stream.tell())
        return count

    def close(self) -> None:
        self._packed.close()
        super().close()


def open_bytes(path: Path) -> BinaryIO:
    """The file's bytes, unpacked if they are compressed, whatever its name. Use it in a `with`."""
    stream = path.open("rb")
    for compression, (signature, _) in _COMPRESSIONS.items():
        if re.match(signature, stream.peek(10)):
            return io.BufferedReader(_Unpacked(stream, path, compression), 1 << 16)
    return stream


def kind_of(path: Path) -> str | None:
    """What the file is, such as "a Word file". None if it may be text."""
    with open_bytes(path) as stream:
        start = stream.read(512)
    if not start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return next((k for k, begins in _SIGNATURES.items() if re.match(begins, start, re.S)), None)
    try:
        with zipfile.ZipFile(path) as archive:
            names = "\n".join(archive.namelist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return DAMAGED_ZIP
    return next((k for k, name in _MEMBERS.items() if re.search(f"(?m)^({name})$", names)), ZIP)


def check_expansion(path: Path, packed: int, unpacked: int) -> None:
    """Refuse an archive that unpacks to far more than any real text would."""
    if unpacked > max(FREE_EXPANSION, MAX_EXPANSION * packed):
        raise QABenchError(
            f"{path} unpacks to over {FREE_EXPANSION // 10**6} MB and over {MAX_EXPANSION} times "
            "its size, which is past the limit. If it is sound, unpack it or save it as plain text."
        )


def check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise QABenchError(
            f'There is no encoding "{encoding}". Give --encoding a name such as utf-8, utf-16, '
            "cp1252 or gb18030."
        ) from None


@contextmanager
def open_text(path: Path, encoding: str | None = None, *, html: bool = False) -> Iterator[TextIO]:
    """The file as a stream of text, without its byte-order mark and with "\\n" ending each line."""
    if path.is_file() and (kind := kind_of(path)):
        raise QABenchError(f"{path} is {kind}, not text. Save what it holds as plain text.")
    encoding = encoding or encoding_of(path, html)
    check_encoding(encoding)
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    with io.TextIOWrapper(open_bytes(path), codec) as stream:
        try:
            yield stream
        except UnicodeError as error:
            raise _undecodable(path, f"{encoding} text") from error


def lines(stream: TextIO, path: Path) -> Iterator[tuple[int, str]]:
    """Each line, with its "\\n", and its number from 1."""
    for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            raise QABenchError(
                f"{path}, line {number}: the line is over the limit of {MAX_LINE:,} characters. "
                "Put one record on each line."
            )
        if "\0" in line:
            raise QABenchError(
                f"{path}, line {number}: there is a NUL character, so this is not plain text. If "
                "it is UTF-16 with no byte-order mark, add --encoding utf-16-le."
            )
        # Files that were joined end to end have a byte-order mark at each seam.
        yield number, line.removeprefix("\ufeff")


def storable(text: str) -> str:
    """Text with U+FFFD for each NUL or lone surrogate, which JSON and PDF can spell."""
    # Encoding drops just the surrogates, and finds them far sooner than the pattern does.
    whole = text.isascii() or len(text.encode(errors="ignore").decode()) == len(text)
    return text if whole and "\0" not in text else _NOT_TEXT.sub("\ufffd", text)


def raised(text: str) -> str:
    """Text that was set as a superscript, so that 10³ does not become 103."""
    return text.translate(_RAISED)


def unbroken(text: str) -> str:
    """Wrapped text on one line. A line break between Chinese characters was never a space."""
    if "\n" in text and not text.isascii():
        text = re.sub(_BREAK_IN_WIDE_TEXT, "", text)
    return text.replace("\n", " ")


def extension(path: Path) -> str:
    """In lower case, and that of the packed file if it is gzip."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def encoding_of(path: Path, html: bool = False) -> str:
    """chardet's verdict on the first line and those that are not plain ASCII.

    Given the plain lines too, it overlooks a lone "è" among them, or takes it for Baltic. It obeys
    the charset that HTML declares, with which libxml2 garbles much that browsers read.
    """
    with open_bytes(path) as stream:
        first, rest = stream.readline(1 << 14), iter(lambda: stream.readline(1 << 14), b"")
        telling = (x for x in rest if not x.isascii() or 0 in x or (html and b"charset" in x))
        sample = b"".join([first, *islice(telling, 1000)])
    if sample.isascii() and 0 not in sample:
        return "utf-8"
    import chardet

    encoding = chardet.detect(
        sample,
        max_bytes=len(sample),
        include_encodings=None if html and re.search(b"charset|encoding=", sample) else _ENCODINGS,
        prefer_superset=True,
        compat_names=False,
        no_match_encoding=None,
    )["encoding"]
    if encoding is None:
        raise _undecodable(path, "text in any usual encoding")
    if not encoding.startswith("utf"):
        log.info("Reading %s as %s. If that is wrong, add --encoding.", path, encoding)
    return encoding


def _undecodable(path: Path, what: str) -> QABenchError:
    return QABenchError(
        f"{path} is not {what}. Name its encoding with --encoding, or save it as UTF-8."
    )
