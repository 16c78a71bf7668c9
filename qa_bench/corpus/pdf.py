"""PDF, page by page, so that each passage has one page to cite."""

import io
import logging
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from qa_bench.corpus.record import NoTextError, Record
from qa_bench.corpus.settings import CorpusSettings
from qa_bench.corpus.splitting import Paragraph, split
from qa_bench.files.limits import MAX_DOCUMENT, MAX_PAGE
from qa_bench.files.options import ReadOptions
from qa_bench.files.text import open_bytes, storable
from qa_bench.progress import log

_WORD = r"(?<![^\W\d_])[^\W\d_]++"
_HYPHENATED = re.compile(rf"({_WORD})([-\u2010\xad]) ?\n(?=[a-zß-öø-ÿа-я])({_WORD})")
# TeX's default fonts draw an accent, and then its letter.
_ACCENTED = re.compile(r"([¨´ˆ˜])([aeiıouAEIOU]|(?<=˜)[nN])")
_ACCENTS = {"¨": "\u0308", "´": "\u0301", "ˆ": "\u0302", "˜": "\u0303"}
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
    for number, text in enumerate(_rejoined([_letters(text) for text in pages]), 1):
        for passage in split(map(Paragraph, re.split(r"\n *\n", text)), settings):
            yield Record(passage.text, f"page {number}")


def _letters(text: str) -> str:
    """The letters that were typed, in place of the glyphs that were drawn."""

    def composed(match: re.Match[str]) -> str:
        return unicodedata.normalize("NFC", match[2].replace("ı", "i") + _ACCENTS[match[1]])

    return _ACCENTED.sub(composed, storable(text).translate(_LIGATURES))


def _rejoined(pages: list[str]) -> list[str]:
    """Words that a line's end broke. The rest of the document shows which have a true hyphen."""
    known = {
        word for text in pages for word in re.findall(_WORD, _HYPHENATED.sub(" ", text).lower())
    }

    def whole(match: re.Match[str]) -> str:
        start, end = match[1].lower(), match[3].lower()
        compound = match[2] != "\xad" and {start, end} <= known and start + end not in known
        return match[1] + "-" * compound + match[3]

    return [_HYPHENATED.sub(whole, text) for text in pages]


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
