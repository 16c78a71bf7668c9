"""Documents that programs write: HTML, OpenStax's CNXML, Word, notebooks and PDF.

Their spans count the text that is read from them, a block to a line.
"""

import io
import json
import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from typing import BinaryIO

from qa_bench.corpus.prose import markdown_blocks
from qa_bench.corpus.source import Block, NoTextError, Source
from qa_bench.corpus.splitting import document
from qa_bench.errors import QABenchError
from qa_bench.files.limits import MAX_DOCUMENT, MAX_PAGE
from qa_bench.files.markup import HEADINGS, Walker, html_blocks
from qa_bench.files.text import open_bytes, storable
from qa_bench.progress import log

_CNXML_AS_HTML = {
    **dict.fromkeys(("metadata", "media", "label"), "template"),
    **dict.fromkeys(("para", "item", "definition", "note", "example", "exercise", "problem"), "p"),
    **dict.fromkeys(("solution", "commentary", "list", "row", "rule"), "p"),
    **dict.fromkeys(("entry", "meaning", "equation", "footnote"), "td"),
    "newline": "br",
}
_WORD = r"(?<![^\W\d_])[^\W\d_]++"
# pdfium joins a word that a line's end broke, and leaves U+FFFE where the hyphen was.
_HYPHENATED = re.compile(rf"({_WORD})\ufffe({_WORD})")
# TeX's default fonts draw an accent, and then its letter.
_ACCENTED = re.compile(r"([¨´ˆ˜])([aeiıouAEIOU]|(?<=˜)[nN])")
_ACCENTS = {"¨": "\u0308", "´": "\u0301", "ˆ": "\u0302", "˜": "\u0303"}
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}

# With no handler, Python would print each of the small repairs that pypdf makes.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


@document
def read_html(source: Source) -> Iterator[Block]:
    return _tagged(html_blocks(source.text(html=True)))


def _tagged(blocks: Iterable[tuple[str, str]]) -> Iterator[Block]:
    for tag, text in blocks:
        yield Block(text, "heading" if tag in HEADINGS else "title" if tag == "title" else "text")


@document
def read_cnxml(source: Source) -> Iterator[Block]:
    from lxml.etree import XMLParser, XMLSyntaxError, fromstring

    with open_bytes(source.path) as stream:
        content = stream.read(MAX_DOCUMENT + 1)
    source.check_size(len(content))
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise NoTextError(source.path, "it declares an entity, and the limit on those is none")
    encoding = source.options.encoding
    parser = XMLParser(target=_Module(), encoding=encoding, resolve_entities=False, no_network=True)
    try:
        return _tagged(fromstring(content.lstrip(), parser))
    except XMLSyntaxError as error:
        raise NoTextError(source.path, f"it is not valid XML ({error.msg})") from None


class _Module(Walker):
    """Takes each element of CNXML for the HTML that it stands for."""

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        name = tag.rpartition("}")[2]
        if name == "title":
            name = "h2" if self._open and self._open[-1][0] in ("document", "section") else "p"
        super().start(_CNXML_AS_HTML.get(name, name), attributes)

    def end(self, tag: str) -> None:
        self.data(" " * (_CNXML_AS_HTML.get(tag.rpartition("}")[2]) == "td"))
        super().end(tag)


@document
def read_word(source: Source) -> Iterator[Block]:
    from qa_bench.files.word import PICTURE, word_paragraphs

    try:
        for is_heading, text in word_paragraphs(source.path, "footnotes", "endnotes"):
            yield Block(text.replace(PICTURE, " "), "heading" if is_heading else "text")
    except QABenchError as error:
        raise NoTextError(source.path, str(error).replace(str(source.path), "it")[:-1]) from None


@document
def read_notebook(source: Source) -> Iterator[Block]:
    """Jupyter's cells of Markdown and code, without what the code put out."""
    try:
        cells = [(c["cell_type"], "".join(c["source"])) for c in json.loads(source.text())["cells"]]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise NoTextError(source.path, "it is not a notebook of Jupyter's format 4") from None
    for number, (kind, typed) in enumerate(cells, 1):
        text = storable(typed).replace("\r", "")
        for block in markdown_blocks(text, source) if kind == "markdown" else [Block(text)]:
            yield Block(block.text, block.kind, f"cell {number}")


@document
def read_pdf(source: Source) -> Iterator[Block]:
    """Page by page, so that each passage has one page to cite."""
    with open_bytes(source.path) as stream:
        pages = _pages(stream if stream.seekable() else io.BytesIO(stream.read()), source)
    blank = sum(not text.strip() for text in pages)
    if blank == len(pages):
        raise NoTextError(source.path, "it holds no text; if it is a scan, run OCR on it first")
    if 4 * blank >= len(pages):
        log.warning(
            "%s: %d of %d pages hold no text. Scans need OCR.", source.path, blank, len(pages)
        )
    known = {
        word for text in pages for word in re.findall(_WORD, _HYPHENATED.sub(" ", text).lower())
    }

    def whole(match: re.Match[str]) -> str:
        """The rest of the document shows which broken words have a true hyphen."""
        start, end = match[1].lower(), match[2].lower()
        compound = {start, end} <= known and start + end not in known
        return match[1] + "-" * (compound or match[2].istitle()) + match[2]

    for number, text in enumerate(pages, 1):
        yield Block(_HYPHENATED.sub(whole, text).replace("\ufffe", "-"), "page", f"page {number}")


def _pages(stream: BinaryIO, source: Source) -> list[str]:
    from pypdfium2 import PdfDocument, PdfiumError, raw

    if number := _oversized_page(stream):
        raise NoTextError(source.path, f"page {number} is over the limit of {MAX_PAGE:,} bytes")
    pages, size = [], 0
    try:
        with closing(PdfDocument(stream)) as pdf:
            for page in pdf:
                with closing(page):
                    pages.append(_letters(page.get_textpage().get_text_range()))
                source.check_size(size := size + len(pages[-1]))
    except PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise NoTextError(source.path, "it needs a password; save a copy without one") from None
        raise NoTextError(source.path, f"it cannot be read as a PDF ({error})") from error
    return pages


def _oversized_page(stream: BinaryIO) -> int | None:
    """pdfium unpacks a page of any size, and does not tell the size, so pypdf looks first."""
    from pypdf import PdfReader
    from pypdf.errors import LimitReachedError

    with suppress(Exception):  # Damage makes pypdf raise anything. pdfium may yet mend it.
        for number, page in enumerate(PdfReader(stream).pages, 1):
            try:
                if (drawn := page.get_contents()) is not None and len(drawn.get_data()) > MAX_PAGE:
                    return number
            except LimitReachedError:
                return number
    return None


def _letters(text: str) -> str:
    """The letters that were typed, in place of the glyphs that were drawn."""

    def composed(match: re.Match[str]) -> str:
        return unicodedata.normalize("NFC", match[2].replace("ı", "i") + _ACCENTS[match[1]])

    return _ACCENTED.sub(composed, storable(text).translate(_LIGATURES))
