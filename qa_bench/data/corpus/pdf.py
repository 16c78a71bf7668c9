"""PDF, page by page, so that each passage has one page to cite."""

import io
import logging
import re
from collections.abc import Iterator
from pathlib import Path

from qa_bench.data.corpus.record import MAX_DOCUMENT, NoTextError, Record
from qa_bench.data.corpus.settings import CorpusSettings
from qa_bench.data.corpus.splitting import Paragraph, split
from qa_bench.data.decoding import open_bytes, storable
from qa_bench.data.options import ReadOptions
from qa_bench.progress import log

MAX_PAGE = 10_000_000
"""Bytes of drawing instructions on one page, once unpacked."""

_HYPHENATED = re.compile(r"(?<=[^\W\d_])[-\xad] ?\n(?=[a-zß-öø-ÿа-я])")
_LIGATURES = str.maketrans(
    {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st"}
)

# With no handler, Python would print each of the small repairs that pypdf makes.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def read_pdf(path: Path, settings: CorpusSettings, options: ReadOptions) -> Iterator[Record]:
    pages = _pages(path)
    blank = sum(not text.strip() for text in pages)
    if blank == len(pages):
        raise NoTextError(path, "it holds no text; if it is a scan, run OCR on it first")
    if 4 * blank >= len(pages):
        log.warning("%s: %d of %d pages hold no text. Scans need OCR.", path, blank, len(pages))
    for number, text in enumerate(pages, 1):
        joined = _HYPHENATED.sub("", storable(text).translate(_LIGATURES))
        for passage in split(map(Paragraph, re.split(r"\n *\n", joined)), settings):
            yield Record(passage.text, f"page {number}")


def _pages(path: Path) -> list[str]:
    from pypdf import PdfReader
    from pypdf.errors import FileNotDecryptedError

    pages, size = [], 0
    with open_bytes(path) as stream:
        seekable = stream if stream.seekable() else io.BytesIO(stream.read())
        try:
            for number, page in enumerate(PdfReader(seekable).pages, 1):
                contents = page.get_contents()
                if contents is not None and len(contents.get_data()) > MAX_PAGE:
                    raise NoTextError(
                        path, f"page {number} is over the limit of {MAX_PAGE:,} bytes"
                    )
                pages.append(page.extract_text())
                if (size := size + len(pages[-1])) > MAX_DOCUMENT:
                    raise NoTextError(path, f"it is over the limit of {MAX_DOCUMENT:,} characters")
        except NoTextError:
            raise
        except FileNotDecryptedError:
            raise NoTextError(path, "it needs a password; save a copy without one") from None
        except Exception as error:  # A damaged file makes pypdf raise almost anything.
            raise NoTextError(path, f"it cannot be read as a PDF ({str(error)[:100]})") from error
    return pages
