"""CNXML, in which OpenStax keeps its books, read as the HTML that it stands for."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from qa_bench.corpus.markup import Page, page_records, read_document
from qa_bench.corpus.record import NoTextError, Record
from qa_bench.corpus.settings import CorpusSettings
from qa_bench.files.options import ReadOptions

_AS_HTML = {
    **dict.fromkeys(("metadata", "media", "label", "annotation", "annotation-xml"), "template"),
    **dict.fromkeys(
        ("para", "item", "caption", "definition", "note", "example", "exercise", "problem"), "p"
    ),
    **dict.fromkeys(("solution", "commentary", "section", "list", "row", "figure", "rule"), "p"),
    **dict.fromkeys(("entry", "meaning", "equation", "footnote", "mo", "mtr", "mspace"), "td"),
    "newline": "br",
    "sup": "sup",
}


def read_cnxml(path: Path, settings: CorpusSettings, options: ReadOptions) -> Iterator[Record]:
    from lxml.etree import XMLParser, XMLSyntaxError

    module = _Module(path)
    parser = XMLParser(target=module, encoding="utf-8", resolve_entities=False, no_network=True)
    text = read_document(path, options).lstrip()
    if "<!ENTITY" in text:
        raise NoTextError(path, "it declares an entity, and the limit on those is none")
    try:
        parser.feed(text.encode(errors="replace") or b" ")
        parser.close()
    except XMLSyntaxError as error:
        raise NoTextError(path, f"it is not valid XML ({error.msg})") from None
    return page_records(module.page, path, settings)


class _Module:
    """A target for lxml's parser, which hands each element on to an HTML page."""

    def __init__(self, path: Path) -> None:
        self.page = Page(path)
        self.close = self.page.close
        self._open: list[tuple[str, str]] = [("", "")]
        self._children = [0]

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        name, parent = tag.rpartition("}")[2], self._open[-1][0]
        self._children[-1] += 1
        html = _AS_HTML.get(name, "span")
        if name == "title":
            html = "h2" if parent in ("document", "section") else "p"
        elif (parent, self._children[-1]) in (("msup", 2), ("msubsup", 3)):
            html = "sup"
        elif (parent, self._children[-1]) == ("mfrac", 2):
            self.page.data("/")
        self._open.append((name, html))
        self._children.append(0)
        self.page.start(html, {})

    def end(self, tag: str) -> None:
        self._children.pop()
        html = self._open.pop()[1]
        self.page.data(" " * (html == "td"))
        self.page.end(html)

    def data(self, text: str) -> None:
        """Space between the elements of a formula is only layout."""
        if not (text.isspace() and self._open[-1][0] in ("math", "mrow", "msup", "msub", "mfrac")):
            self.page.data(text)
