"""The lines of a Word file as its pages show them, with the numbers and letters of its lists."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lxml.etree import Element, XMLParser, XMLSyntaxError, fromstring

from qa_bench.errors import QABenchError
from qa_bench.exams.banks.bank import PICTURE
from qa_bench.exams.banks.word_lists import Lists, attribute, value
from qa_bench.files.archives import ZIP_ERRORS, open_member
from qa_bench.files.limits import MAX_WORD_XML
from qa_bench.files.text import check_expansion, raised

_CHARACTERS = {
    **dict.fromkeys(["drawing", "pict", "object"], PICTURE),
    **dict.fromkeys(["br", "cr"], "\n"),
    **dict.fromkeys(["tab", "ptab"], "\t"),
    "noBreakHyphen": "-",
    "sym": "\ufffd",
}
# Properties, tracked deletions, a second copy for older programs, and phonetic hints.
_UNSEEN = {"pPr", "rPr", "del", "moveFrom", "Fallback", "rt"}
# The parts of an equation, which would otherwise run together: 1/2 as 12.
_EQUATION = {"num": "{}/", "den": "{}", "sup": "^{}", "sub": "_{}", "rad": "√{}"}


def word_lines(path: Path) -> list[str]:
    """A line for each paragraph. A table's row of one-line cells is one line, with tabs."""
    try:
        with zipfile.ZipFile(path) as archive:
            document, numbering, styles = (
                _part(archive, name, path) for name in ("document", "numbering", "styles")
            )
        lines = [f"{line}\n" for line in _lines(document, Lists(numbering, styles))]
        # The first paragraph may be a title, and is never half of a wrapped sentence.
        return [*lines[:1], "\n", *lines[1:]] if lines[1:] and lines[0].strip() else lines
    except (*ZIP_ERRORS, XMLSyntaxError, ValueError, OSError) as error:
        cause = "its XML nests over 256 deep, the limit" if "depth" in str(error) else "damaged"
        raise QABenchError(
            f"{path} is a Word file that cannot be read ({cause}). Save it again as .docx or .txt."
        ) from error


def _part(archive: zipfile.ZipFile, name: str, path: Path) -> Any:
    members = (m for m in archive.infolist() if re.fullmatch(rf"word/{name}\d*\.xml", m.filename))
    if (member := next(members, None)) is None:
        return Element(name)
    check_expansion(path, member.compress_size, member.file_size)
    if member.file_size > MAX_WORD_XML:
        raise QABenchError(
            f"{path} holds over {MAX_WORD_XML // 10**6} MB of XML, the limit for a Word file. "
            "Split it, or save it as .txt."
        )
    parser = XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    with open_member(archive, member) as stream:
        root = fromstring(stream.read(), parser)
    if root.getroottree().docinfo.doctype:
        raise QABenchError(f"{path} may declare XML entities, as Word never does. Save it again.")
    return root


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _lines(element: Any, lists: Lists) -> Iterator[str]:
    for child in element:
        if (tag := _tag(child)) == "p":
            if not (text := _text(child)) and child.find("{*}pPr/{*}rPr/{*}del") is not None:
                continue
            lines = f"{lists.mark(child)} {text}".strip(" ").split("\n")
            is_heading = re.match("(?i)heading|(sub)?title", value(child, "pPr", "pStyle"))
            yield from ["", *lines, ""] if is_heading else lines
        elif tag == "tr":
            cells = [[x for x in _lines(c, lists) if x.strip()] for c in child.findall("{*}tc")]
            if all(len(cell) < 2 for cell in cells):
                yield "\t".join("".join(cell) for cell in cells)
            else:
                yield from (line for cell in cells for line in cell)
        elif tag not in _UNSEEN:
            yield from _lines(child, lists)


def _text(element: Any) -> str:
    if (tag := _tag(element)) in _UNSEEN:
        return ""
    if tag == "t":
        return str(element.text or "").replace("\n", " ")
    if tag in _CHARACTERS:
        return _CHARACTERS[tag]
    struck = element.find("{*}rPr/{*}strike") if tag == "r" else None
    if struck is not None and attribute(struck) not in ("0", "false", "off"):
        return ""
    text = "".join(map(_text, element))
    if tag == "d":
        ends = [element.find(f"{{*}}dPr/{{*}}{end}Chr") for end in ("beg", "end")]
        left, right = (x if e is None else attribute(e) for e, x in zip(ends, "()", strict=True))
        return left + text + right
    if tag == "f" and element.getnext() is not None:
        return f"({text})"
    if tag in _EQUATION and text:
        return _EQUATION[tag].format(text if text.isalnum() else f"({text})")
    is_raised = tag == "r" and value(element, "rPr", "vertAlign") == "superscript"
    return raised(text) if is_raised else text
