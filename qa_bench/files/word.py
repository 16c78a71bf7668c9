"""The lines of a Word file as its pages show them, with the numbers and letters of its lists.

docx2python runs the parts of an equation together, 1/2 as 12, and misses lists that a style gives.
"""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lxml.etree import Element, XMLParser, XMLSyntaxError, fromstring

from qa_bench.errors import QABenchError
from qa_bench.files.archives import ZIP_ERRORS, open_member
from qa_bench.files.limits import MAX_WORD_XML
from qa_bench.files.markup import term
from qa_bench.files.text import check_expansion, raised

PICTURE = "[picture]"

_LEVELS = 9
_OFF = ("0", "false", "off")
_ROMAN = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_LETTERED = ("lowerLetter", "upperLetter", "russianLower", "russianUpper")
_CHARACTERS = {
    **dict.fromkeys(["drawing", "pict", "object"], PICTURE),
    **dict.fromkeys(["br", "cr"], "\n"),
    **dict.fromkeys(["tab", "ptab"], "\t"),
    "noBreakHyphen": "-",
}
# The Symbol font's letters and usual signs, by their places in it.
_SYMBOLS = dict(
    zip(
        "abgdezhqiklmnxoprstufcywGDQLXPSFYW\xa3\xb3\xb0\xb1\xb4\xb8\xb9\xbb\xae\xa5\xd6\xd7-",
        "αβγδεζηθικλμνξοπρστυφχψωΓΔΘΛΞΠΣΦΨΩ≤≥°±×÷≠≈→∞√·−",
        strict=True,
    )
)
# Properties, tracked deletions, a second copy for older programs, and phonetic hints.
_UNSEEN = {"pPr", "rPr", "del", "moveFrom", "Fallback", "rt"}
# The parts of an equation, which would otherwise run together: 1/2 as 12.
_EQUATION = {"num": "{}/", "den": "{}", "sup": "^{}", "sub": "_{}"}
# What stands between the cells of a matrix, its rows, stacked equations, and "log_2" and its "8".
_BETWEEN = {"mr": " ", "m": "; ", "eqArr": "; ", "func": " "}


def word_lines(path: Path) -> list[str]:
    """A line for each paragraph, with blank ones around a heading."""
    lines = []
    for is_heading, text in word_paragraphs(path):
        lines += [f"{line}\n" for line in (f"\n{text}\n" if is_heading else text).split("\n")]
    # The first paragraph may be a title, and is never half of a wrapped sentence.
    return [*lines[:1], "\n", *lines[1:]] if lines[1:] and lines[0].strip() else lines


def word_paragraphs(path: Path, *more: str) -> list[tuple[bool, str]]:
    """Whether each is a heading, and its text. A row of one-line cells is one, with tabs.

    `more` names the parts that follow the document's own text, such as "footnotes".
    """
    try:
        with zipfile.ZipFile(path) as archive:
            lists = _Lists(_part(archive, "numbering", path), _part(archive, "styles", path))
            parts = (_part(archive, name, path) for name in ("document", *more))
            return [paragraph for part in parts for paragraph in _paragraphs(part, lists)]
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


def _paragraphs(element: Any, lists: "_Lists") -> Iterator[tuple[bool, str]]:
    for child in element:
        if (tag := _tag(child)) == "p":
            if not (text := _text(child)) and child.find("{*}pPr/{*}rPr/{*}del") is not None:
                continue
            is_heading = re.match("(?i)heading|(sub)?title", _value(child, "pPr", "pStyle"))
            yield bool(is_heading), f"{lists.mark(child)} {text}".strip(" ")
        elif tag == "tr":
            texts = ("\n".join(x for _, x in _paragraphs(c, lists)) for c in child.findall("{*}tc"))
            cells = [[line for line in text.split("\n") if line.strip()] for text in texts]
            if all(len(cell) < 2 for cell in cells):
                yield False, "\t".join("".join(cell) for cell in cells)
            else:
                yield from ((False, line) for cell in cells for line in cell)
        elif tag not in _UNSEEN:
            yield from _paragraphs(child, lists)


def _text(element: Any) -> str:
    if (tag := _tag(element)) in _UNSEEN:
        return ""
    if tag == "t":
        return str(element.text or "").replace("\n", " ")
    if tag in _CHARACTERS:
        return _CHARACTERS[tag]
    if tag == "sym":
        sign = _SYMBOLS.get(chr(int(_attribute(element, "char")[-2:] or "0", 16)))
        return sign if sign and _attribute(element, "font") == "Symbol" else "\ufffd"
    marks = element.iterfind("{*}rPr/*") if tag == "r" else ()
    if any(_tag(m) in ("strike", "vanish") and _attribute(m) not in _OFF for m in marks):
        return ""
    parts = [(_tag(child), _text(child)) for child in element]
    between = _sign(element, "sepChr", "|") if tag == "d" else _BETWEEN.get(tag, "")
    text, named = between.join(own for _, own in parts if own), dict(parts)
    if tag == "rad":
        base, degree = term(named.get("e", "")), named.get("deg")
        return f"{base}^(1/{term(degree)})" if degree else f"√{base}"
    if tag == "nary":
        limits = named.get("sub", "") + named.get("sup", "")
        return f"{_value(element, 'naryPr', 'chr') or '∫'}{limits} {named.get('e', '')}"
    if tag == "d":
        return _sign(element, "begChr", "(") + text + _sign(element, "endChr", ")")
    if tag == "f" and element.getnext() is not None:
        return f"({text})"
    if tag in _EQUATION and text:
        return _EQUATION[tag].format(term(text))
    is_raised = tag == "r" and _value(element, "rPr", "vertAlign") == "superscript"
    return raised(text) if is_raised else text


def _sign(brackets: Any, name: str, usual: str) -> str:
    """One that opens, parts or closes them. It may be set to nothing."""
    found = brackets.find(f"{{*}}dPr/{{*}}{name}")
    return usual if found is None else _attribute(found)


def _attribute(element: Any, name: str = "val") -> str:
    """In any namespace, since Word's strict format has its own."""
    return next((str(v) for key, v in element.items() if key.endswith(f"}}{name}")), "")


def _value(element: Any, *tags: str) -> str:
    """The value of the property below an element, or an empty string."""
    found = None if element is None else element.find("/".join(f"{{*}}{tag}" for tag in tags))
    return "" if found is None else _attribute(found)


def _by(name: str, element: Any, tag: str) -> dict[str, Any]:
    return {_attribute(child, name): child for child in element.findall(f"{{*}}{tag}")}


class _Lists:
    """The "1." or "a)" that each paragraph, given in order, shows but does not hold."""

    def __init__(self, numbering: Any, styles: Any) -> None:
        self._styles = _by("styleId", styles, "style")
        self._definitions = _by("abstractNumId", numbering, "abstractNum")
        self._lists = _by("numId", numbering, "num")
        self._levels = {id_: _by("ilvl", d, "lvl") for id_, d in self._definitions.items()}
        self._overrides = {id_: _by("ilvl", n, "lvlOverride") for id_, n in self._lists.items()}
        self._counts: dict[str, dict[int, int]] = {}
        self._begun: set[tuple[str, int]] = set()
        self._above = ("", 0)

    def mark(self, paragraph: Any) -> str:
        list_id, depth = self._place(paragraph)
        definition = self._definition(list_id)
        above, self._above = self._above, (definition, depth)
        if (level := self._level(list_id, depth)) is None:
            return ""
        # Lists of one definition count on from each other, unless one says where it starts. A new
        # list of letters that stands apart is another question's options in any case.
        counts = self._counts.setdefault(definition, {})
        restart = _value(self._overrides[list_id].get(str(depth)), "startOverride")
        apart = _value(level, "numFmt") in _LETTERED and above != self._above
        if depth not in counts or ((list_id, depth) not in self._begun and (restart or apart)):
            counts[depth] = int(restart or _value(level, "start") or 1)
        else:
            counts[depth] += 1
        self._begun.add((list_id, depth))
        for deeper in range(depth + 1, _LEVELS):
            counts.pop(deeper, None)

        def shown(match: re.Match[str]) -> str:
            at = int(match[1]) - 1
            return _spelt(counts.get(at, 1), _value(self._level(list_id, at), "numFmt"))

        if _value(level, "numFmt") in ("bullet", "none"):
            return ""
        mark = re.sub("%([1-9])", shown, _value(level, "lvlText")[:100] or f"%{depth + 1}")
        return f"{mark}." if mark.isalnum() else mark

    def _place(self, paragraph: Any) -> tuple[str, int]:
        """Its list and depth, which it may have from its style, or from the one behind that."""
        list_id, depth = (_value(paragraph, "pPr", "numPr", tag) for tag in ("numId", "ilvl"))
        names = [_value(paragraph, "pPr", "pStyle")]
        while not list_id and names[-1] in self._styles and len(names) < 20:
            style = self._styles[names[-1]]
            list_id = _value(style, "pPr", "numPr", "numId")
            depth = depth or _value(style, "pPr", "numPr", "ilvl")
            names.append(_value(style, "basedOn"))
        if not depth and names[0]:
            levels = self._levels.get(self._definition(list_id), {})
            named = (
                n for n in map(str, range(_LEVELS)) if _value(levels.get(n), "pStyle") == names[0]
            )
            depth = next(named, "")
        return list_id, min(max(int(depth or 0), 0), _LEVELS - 1)

    def _definition(self, list_id: str) -> str:
        id_ = _value(self._lists.get(list_id), "abstractNumId")
        if link := _value(self._definitions.get(id_), "numStyleLink"):
            linked = _value(self._styles.get(link), "pPr", "numPr", "numId")
            return _value(self._lists.get(linked), "abstractNumId")
        return id_

    def _level(self, list_id: str, depth: int) -> Any:
        override = self._overrides.get(list_id, {}).get(str(depth))
        if override is not None and (own := override.find("{*}lvl")) is not None:
            return own
        return self._levels.get(self._definition(list_id), {}).get(str(depth))


def _spelt(number: int, format_: str) -> str:
    if format_ in _LETTERED:
        alphabet = "абвгдежзик" if format_[0] == "r" else "abcdefghijklmnopqrstuvwxyz"
        text = alphabet[(number - 1) % len(alphabet)]
    elif format_.endswith("Roman") and 0 < number < 40:
        text = "x" * (number // 10) + _ROMAN[number % 10]
    else:
        return str(number)
    return text.upper() if "upper" in format_.lower() else text
