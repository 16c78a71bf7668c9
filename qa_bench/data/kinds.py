"""What kind of file this is, where it is not text, so that a message can say."""

import re
import zipfile
from pathlib import Path

START = 512
"""How many bytes tell a kind."""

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


def binary_kind(path: Path, start: bytes) -> str | None:
    """The kind of the file that begins so, in words. None if it may be text."""
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        try:
            with zipfile.ZipFile(path) as archive:
                names = "\n".join(archive.namelist())
        except (zipfile.BadZipFile, ValueError, NotImplementedError):
            return DAMAGED_ZIP
        return next((k for k, name in _MEMBERS.items() if re.search(f"(?m)^({name})$", names)), ZIP)
    return next((k for k, begins in _SIGNATURES.items() if re.match(begins, start, re.S)), None)
