"""Word's automatic numbering: the "1." or "a)" that a paragraph shows, but does not hold."""

import re
from typing import Any

_LEVELS = 9
_ROMAN = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_LETTERED = ("lowerLetter", "upperLetter", "russianLower", "russianUpper")


def attribute(element: Any, name: str = "val") -> str:
    """In any namespace, since Word's strict format has its own."""
    return next((str(v) for key, v in element.items() if key.endswith(f"}}{name}")), "")


def value(element: Any, *tags: str) -> str:
    """The value of the property below an element, or an empty string."""
    found = None if element is None else element.find("/".join(f"{{*}}{tag}" for tag in tags))
    return "" if found is None else attribute(found)


def _by(name: str, element: Any, tag: str) -> dict[str, Any]:
    return {attribute(child, name): child for child in element.findall(f"{{*}}{tag}")}


class Lists:
    """Counts a document's list items, as its paragraphs are given in order."""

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
        restart = value(self._overrides[list_id].get(str(depth)), "startOverride")
        apart = value(level, "numFmt") in _LETTERED and above != self._above
        if depth not in counts or ((list_id, depth) not in self._begun and (restart or apart)):
            counts[depth] = int(restart or value(level, "start") or 1)
        else:
            counts[depth] += 1
        self._begun.add((list_id, depth))
        for deeper in range(depth + 1, _LEVELS):
            counts.pop(deeper, None)

        def shown(match: re.Match[str]) -> str:
            at = int(match[1]) - 1
            return _spelt(counts.get(at, 1), value(self._level(list_id, at), "numFmt"))

        if value(level, "numFmt") in ("bullet", "none"):
            return ""
        mark = re.sub("%([1-9])", shown, value(level, "lvlText")[:100] or f"%{depth + 1}")
        return f"{mark}." if mark.isalnum() else mark

    def _place(self, paragraph: Any) -> tuple[str, int]:
        """Its list and depth, which it may have from its style, or from the one behind that."""
        list_id, depth = (value(paragraph, "pPr", "numPr", tag) for tag in ("numId", "ilvl"))
        names = [value(paragraph, "pPr", "pStyle")]
        while not list_id and names[-1] in self._styles and len(names) < 20:
            style = self._styles[names[-1]]
            list_id = value(style, "pPr", "numPr", "numId")
            depth = depth or value(style, "pPr", "numPr", "ilvl")
            names.append(value(style, "basedOn"))
        if not depth and names[0]:
            levels = self._levels.get(self._definition(list_id), {})
            named = (
                n for n in map(str, range(_LEVELS)) if value(levels.get(n), "pStyle") == names[0]
            )
            depth = next(named, "")
        return list_id, min(max(int(depth or 0), 0), _LEVELS - 1)

    def _definition(self, list_id: str) -> str:
        id_ = value(self._lists.get(list_id), "abstractNumId")
        if link := value(self._definitions.get(id_), "numStyleLink"):
            linked = value(self._styles.get(link), "pPr", "numPr", "numId")
            return value(self._lists.get(linked), "abstractNumId")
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
