"""The words of a text that Moodle holds as HTML."""

import re
from collections.abc import Mapping

from qa_bench.exams.banks.bank import PICTURE
from qa_bench.files.text import raised

_TAG = re.compile(r"</[a-z]\w*>|<(br|img)\b", re.IGNORECASE)
_BREAKS = {"p", "div", "br", "li", "tr", "pre", "blockquote", "h1", "h2", "h3", "h4", "h5", "h6"}


def shown_text(text: str, format_: str) -> str:
    """Moodle's default format may hold HTML too, but there a lone <p> is likelier to be meant."""
    text = text.strip()
    may_be_html = format_ == "html" or (not format_.startswith("plain") and _TAG.search(text))
    if not may_be_html or not text:
        return text
    from lxml.etree import HTMLParser

    parser = HTMLParser(target=_Words(), encoding="utf-8", huge_tree=True, no_network=True)
    # Moodle shows the < of "x<y" as it is, where a parser would drop all that follows it.
    parser.feed(re.sub(r"<(?![a-zA-Z/!][^<>]*+>)", "&lt;", text).encode())
    return str(parser.close()) or text * (not re.search(r"</\w+>", text))


class _Words:
    """A target for lxml's parser."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._open = dict.fromkeys(["sup", "pre", "script", "style"], 0)

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._step(tag, 1)
        if tag == "img":
            self._parts.append(f" {PICTURE} ")

    def end(self, tag: str) -> None:
        self._step(tag, -1)

    def data(self, text: str) -> None:
        if not self._open["script"] and not self._open["style"]:
            text = text if self._open["pre"] else text.replace("\n", " ")
            self._parts.append(raised(text) if self._open["sup"] else text)

    def close(self) -> str:
        lines = (" ".join(line.split()) for line in "".join(self._parts).split("\n"))
        return "\n".join(filter(None, lines))

    def _step(self, tag: str, step: int) -> None:
        if tag in self._open:
            self._open[tag] += step
        self._parts.append("\n" if tag in _BREAKS else " " * (tag in ("td", "th")))
