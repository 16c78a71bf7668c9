"""HTML, and Markdown by way of HTML: the visible text, split section by section."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from qa_bench.corpus.record import NoTextError, Record, titled
from qa_bench.corpus.settings import CorpusSettings
from qa_bench.corpus.splitting import Paragraph, split, unwrap
from qa_bench.files.limits import MAX_DOCUMENT, MAX_HTML_DEPTH, MAX_MARKDOWN_DEPTH
from qa_bench.files.options import ReadOptions
from qa_bench.files.text import open_text, raised, storable

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n[\w-]+:.*?\n(?:---|\.\.\.)[ \t]*\n", re.DOTALL)
_UNSEEN = {"script", "style", "noscript", "template", "nav", "svg", "select", "rp", "annotation"}
_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_SPACED = {"br", "td", "th", "img"}
_BLOCKS = _HEADINGS | {
    *("address", "article", "aside", "blockquote", "body", "button", "caption", "center", "dd"),
    *("details", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header"),
    *("hr", "legend", "li", "main", "ol", "p", "pre", "section", "summary", "table", "title"),
    *("tr", "ul"),
}


def read_html(path: Path, settings: CorpusSettings, options: ReadOptions) -> Iterator[Record]:
    return _html_records(read_document(path, options), path, settings)


def read_markdown(path: Path, settings: CorpusSettings, options: ReadOptions) -> Iterator[Record]:
    return markdown_records(read_document(path, options), path, settings)


def markdown_records(text: str, path: Path, settings: CorpusSettings) -> Iterator[Record]:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"maxNesting": MAX_MARKDOWN_DEPTH}).enable("table")
    tokens = parser.parse(_FRONT_MATTER.sub("", text))
    # The parser drops whatever lies deeper, without a word.
    if any(token.level >= MAX_MARKDOWN_DEPTH - 1 for token in tokens):
        raise NoTextError(path, f"it is nested past the limit of {MAX_MARKDOWN_DEPTH} levels")
    return _html_records(parser.renderer.render(tokens, parser.options, {}), path, settings)


def read_document(path: Path, options: ReadOptions) -> str:
    with open_text(path, options.encoding) as stream:
        text = stream.read(MAX_DOCUMENT + 1)
    if len(text) > MAX_DOCUMENT:
        raise NoTextError(path, f"it is over the limit of {MAX_DOCUMENT:,} characters; divide it")
    if "\0" in text:
        raise NoTextError(path, "it is not text; if it is UTF-16, add --encoding utf-16-le")
    return text


def _html_records(html: str, path: Path, settings: CorpusSettings) -> Iterator[Record]:
    from lxml.etree import HTMLParser

    page = Page(path)
    parser = HTMLParser(target=page, encoding="utf-8", huge_tree=True, no_network=True)
    parser.feed(storable(html or " ").encode())
    parser.close()
    return page_records(page, path, settings)


def page_records(page: "Page", path: Path, settings: CorpusSettings) -> Iterator[Record]:
    if not any(paragraphs for _, paragraphs in page.sections):
        raise NoTextError(path, "it holds no text")
    for heading, paragraphs in page.sections:
        for number, passage in enumerate(split(map(Paragraph, paragraphs), settings)):
            title = heading or page.title
            repeat = settings.titles is True and (number > 0 or not heading)
            yield Record(titled(title, passage.text) if repeat else passage.text, title=title)


class Page:
    """A target for lxml's parser. It gathers sections: a heading, and paragraphs from it on."""

    def __init__(self, path: Path) -> None:
        self.title = ""
        self.sections: list[tuple[str, list[str]]] = [("", [])]
        self._path = path
        self._text: list[str] = []
        self._hidden = [False]
        self._only_headings = False
        self._superscripts = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._hidden.append(self._hidden[-1] or tag in _UNSEEN or "hidden" in attributes)
        self._superscripts += tag == "sup"
        if len(self._hidden) > MAX_HTML_DEPTH:
            raise NoTextError(self._path, f"it is nested past the limit of {MAX_HTML_DEPTH} levels")
        if tag in _BLOCKS and not self._hidden[-1]:
            self._finish("p")
        elif tag in _SPACED:
            self.data("\n" if tag == "br" else " ")

    def end(self, tag: str) -> None:
        self._superscripts -= tag == "sup"
        if len(self._hidden) > 1 and not self._hidden.pop() and tag in _BLOCKS:
            self._finish(tag)

    def data(self, text: str) -> None:
        if not self._hidden[-1]:
            self._text.append(raised(text) if self._superscripts > 0 else text)

    def close(self) -> None:
        self._finish("p")

    def _finish(self, tag: str) -> None:
        text, self._text = unwrap("".join(self._text)), []
        if not text:
            return
        if tag == "title":
            self.title = text
        elif tag in _HEADINGS:
            # A heading with nothing under it but the next one would be a passage on its own.
            above = self.sections.pop()[1] if self._only_headings else []
            above.append(text)
            self.sections.append((text, above))
            self._only_headings = True
        else:
            self.sections[-1][1].append(text)
            self._only_headings = False
