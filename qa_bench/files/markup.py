"""The text that a browser shows of HTML, with its formulas written out on one line."""

import re
from collections.abc import Mapping
from itertools import cycle

from qa_bench.errors import QABenchError
from qa_bench.files.limits import MAX_HTML_DEPTH
from qa_bench.files.text import raised, storable, unbroken

HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_BLOCKS = HEADINGS | {
    *("address", "article", "aside", "blockquote", "body", "button", "caption", "center", "dd"),
    *("details", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header"),
    *("hr", "legend", "li", "main", "ol", "p", "pre", "section", "summary", "table", "title"),
    *("tr", "ul"),
}
_UNSEEN = {"script", "style", "noscript", "template", "nav", "svg", "select", "rp"}
_UNSEEN |= {"annotation", "annotation-xml", "mphantom"}
_STRUCK = ("del", "s", "strike")
# Left open, each of these would take all that follows it.
_SWALLOWING = _UNSEEN | {"title", "textarea", "plaintext", "xmp", "iframe", "math", "sup", "sub"}
_OPENING = re.compile(r"<(?:([a-zA-Z][\w:-]*+)[^<>]*+>|(?!/[^<>]*+>|![-a-zA-Z\[]))")
_OPERATORS = set("=+-−–×÷·⋅±<>≤≥≈≠≡∝→←↔⟶⇌")
_INVISIBLE = dict.fromkeys(map(ord, "\u2061\u2062\u2063\u2064\u200b\xad"))
_RUNS_ON = re.compile(r"\d\0\d|[/^_√].*\0|\0[\^_]|/|[a-z]{3}")
_ONE_TERM = re.compile(r"[-−–+]?(?:(?:\.?\d)*|[^\W\d]\w*)[-−–+°′*]?|\([^()]*\)|.")


class TooDeepError(QABenchError):
    def __init__(self) -> None:
        super().__init__(f"the markup is nested past the limit of {MAX_HTML_DEPTH} levels")


def html_text(fragment: str, picture: str = "") -> str:
    """A fragment's text, a block to a line, with `picture` in place of each image."""
    blocks = html_blocks(as_typed(fragment), picture)
    lines = (" ".join(line.split()) for _, text in blocks for line in text.split("\n"))
    return "\n".join(filter(None, lines))


def as_typed(fragment: str) -> str:
    """People type "x<y" and "a <title> element" into fragments, and mean no markup by them."""
    closed = set(re.findall(r"</([\w:-]+)", fragment.lower()))

    def escaped(match: re.Match[str]) -> str:
        name = (match[1] or "").lower()
        bare = not name or (name in _SWALLOWING - closed and not match[0].endswith("/>"))
        return f"&lt;{match[0][1:]}" if bare else match[0]

    head, end, tail = _OPENING.sub(escaped, fragment).rpartition("-->")
    return head + end + tail.replace("<!--", "&lt;!--")


def html_blocks(html: str, picture: str = "") -> list[tuple[str, str]]:
    """The tag and the text of each paragraph, heading, row or other block of a page."""
    from lxml.etree import HTMLParser

    parser = HTMLParser(target=Walker(picture), encoding="utf-8", huge_tree=True, no_network=True)
    parser.feed(storable(html or " ").encode())
    blocks: list[tuple[str, str]] = parser.close()
    return blocks


class Walker:
    """A target for lxml's parsers. A line break in its text is a <br>, or lies in a <pre>."""

    def __init__(self, picture: str = "") -> None:
        self._picture = picture
        self._blocks: list[tuple[str, str]] = []
        self._open: list[tuple[str, Mapping[str, str]]] = []
        self._hidden = self._math = self._pre = 0
        self._scripted = False
        # The block's text so far, and above it the parts of each open script or piece of MathML.
        self._parts: list[list[str]] = [[]]

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        self._open.append((tag, attributes))
        if len(self._open) > MAX_HTML_DEPTH:
            raise TooDeepError
        if self._hidden or _is_unseen(tag, attributes):
            self._hidden += 1
        elif self._math or tag in ("math", "sup", "sub"):
            self._math += bool(self._math) or tag == "math"
            self._parts.append([])
        elif tag in _BLOCKS:
            self._pre += tag == "pre"
            self._finish("p")
        elif tag in ("br", "img", "td", "th", *_STRUCK):
            self._parts[-1].append({"br": "\n", "img": f" {self._picture} "}.get(tag, " "))

    def end(self, tag: str) -> None:
        if not self._open:
            return
        tag, attributes = self._open.pop()
        if self._hidden:
            self._hidden -= 1
        elif self._math:
            self._math -= 1
            formula = _formula(tag, attributes, self._parts.pop())
            self._parts[-1].append(f" {formula} " if "display" in attributes else formula)
        elif tag in ("sup", "sub"):
            text = "".join(self._parts.pop())
            before, self._scripted = "".join(self._parts[-1][-2:]), True
            self._parts[-1].append(_above(text) if tag == "sup" else _below(before, text))
        elif tag in _BLOCKS:
            self._pre -= tag == "pre"
            self._finish(tag)
        elif tag in _STRUCK:  # or a price that went from 20 to 15 would be 2015
            self._parts[-1].append(" ")

    def data(self, text: str) -> None:
        if self._hidden:
            return
        if not self._math:
            last = "".join(self._parts[-1][-1:])
            if text[:1].isalnum() and self._scripted and re.fullmatch(r"[_^].*\w", last):
                text = f" {text}"  # or log_2 8 would be log_28
            self._scripted = False
            self._parts[-1].append(text if self._pre else unbroken(text))
        elif (text := text.translate(_INVISIBLE)).strip(" \t\n") or self._open[-1][0] == "mtext":
            self._parts[-1].append(text.replace("\n", " "))

    def close(self) -> list[tuple[str, str]]:
        self._parts = [[part for parts in self._parts for part in parts]]
        self._finish("p")
        return self._blocks

    def _finish(self, tag: str) -> None:
        if len(self._parts) > 1:
            self._parts[-1].append(" ")
        elif text := "".join(self._parts[0]).strip():
            self._blocks.append((tag, text))
            self._parts = [[]]


def _is_unseen(tag: str, attributes: Mapping[str, str]) -> bool:
    """KaTeX draws each formula a second time beside its MathML. MathJax keeps TeX in a script."""
    if not attributes:
        return tag in _UNSEEN
    if "hidden" in attributes or attributes.get("class") == "katex-html":
        return True
    return tag in _UNSEEN and not attributes.get("type", "").startswith("math/tex")


def _above(text: str) -> str:
    """10³ and x^n, but 1st, Acme® and a footnote's [2]."""
    if re.fullmatch(r"[\d\s,+−–-]*|st|nd|rd|th|e|er|re|o|a|TM|\W+|\[.*\]", text):
        return raised(text)
    return f"^{term(text)}"


def _below(before: str, text: str) -> str:
    """H2O and Vmax, as people type them, but x_1 and 101_2."""
    if not text.strip() or re.search(r"(?:[A-Z][a-z]?|[)\]/⁄])\Z", before[-2:]):
        return text
    return f"_{term(text)}"


def term(text: str) -> str:
    """In brackets, unless it reads as one thing without them."""
    return text.strip() if _ONE_TERM.fullmatch(text.strip()) else f"({text.strip()})"


def _formula(tag: str, attributes: Mapping[str, str], parts: list[str]) -> str:
    """An element of MathML, given the text of its children."""
    match tag, parts:
        case "mfrac", [top, bottom]:
            ruled = not re.fullmatch(r"0[a-z]*", attributes.get("linethickness", ""))
            return f"{term(top)}{'/' if ruled else ' choose '}{term(bottom)}"
        case "mover" | "munder", [base, mark] if not re.search(r"[^\Wˆˇ_]", mark):
            return base + mark.strip()
        case "msup", [base, mark] if mark.strip() in ("°", "′", "″", "'", "∘"):
            return base + mark.strip()
        case "msup" | "mover", [base, above]:
            return f"{term(base)}^{term(above)}" if above.strip() else base
        case "msub" | "munder", [base, below]:
            return base + _below(base, below)
        case "msubsup" | "munderover", [base, below, above]:
            return f"{base}{_below(base, below)}^{term(above)}"
        case "mmultiscripts", [base, *scripts]:
            # Pairs of scripts that follow the base, then one lone element, then those before it.
            at = len(scripts) - 3 if len(scripts) % 2 else len(scripts)
            return _row([_scripts(scripts[at + 1 :]), base + _scripts(scripts[:at])])
        case "msqrt", _:
            return f"√{term(_row(parts))}"
        case "mroot", [base, degree]:
            return f"{term(base)}^(1/{term(degree)})"
        case "mfenced", _:
            between = attributes.get("separators", ",")[:1] + " "
            return attributes.get("open", "(") + between.join(parts) + attributes.get("close", ")")
        case "mtable" | "mtr" | "mlabeledtr", _:
            return ("; " if tag == "mtable" else " ").join(parts)
        case "mspace", _:
            return " "
        case "mi" | "mn" | "mo", _:
            return "".join(parts).strip(" ")
        case "mtext", _:
            return "".join(parts)
    return _row(parts)


def _scripts(scripts: list[str]) -> str:
    pairs = zip(cycle("_^"), scripts)
    return "".join(mark + term(script) for mark, script in pairs if script.strip())


def _row(parts: list[str]) -> str:
    """Side by side, with a space wherever two would run into another number or word."""
    row, last = [], ""
    for part in filter(None, parts):
        if part in _OPERATORS and last[-1:] not in ("", " ", "(", "["):
            part = f" {part} "
        elif re.search(r"[\w)]\0[\w^_√]", f"{last[-1:]}\0{part[0]}"):
            row.append(" " * bool(_RUNS_ON.search(f"{last[-40:]}\0{part[:40]}")))
        row.append(last := part)
    return "".join(row)
