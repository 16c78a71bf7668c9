"""An exam's file, opened once for all the formats that look at it."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from qa_bench.errors import QABenchError
from qa_bench.files.limits import MAX_EXAM
from qa_bench.files.options import ReadOptions
from qa_bench.files.text import ARROW, WORD, kind_of, lines, open_bytes, open_text

SAVED_DATASET = "state.json"
"""The file that marks a folder as one split, written by `save_to_disk`."""

_GLANCE = 1 << 18
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[\]{])')
_XML = re.compile(r"(?>\s*<!--.*?-->)*\s*<(\?x|!DOCTYPE (xml|quiz)|xml|root|OrgQ|quiz)", re.S)


@dataclass(frozen=True)
class ExamFile:
    """A file or a `save_to_disk` folder, and the flags that say how to read it."""

    path: Path
    options: ReadOptions
    glance: bool = False
    """Whether its start will do, as in asking if it holds an exam at all."""

    @cached_property
    def kind(self) -> str | None:
        """Such as "a Word file". None if it may be text."""
        return ARROW if self.path.is_dir() else kind_of(self.path)

    @cached_property
    def start(self) -> str:
        """Formats are spelt in ASCII, so the encoding can wait until it is read in earnest."""
        if self.kind:
            return ""
        with open_bytes(self.path) as stream:
            start = stream.read(_GLANCE)
        wide = start[:2] in (b"\xff\xfe", b"\xfe\xff")
        text = start.decode(self.options.encoding or ("utf-16" if wide else "utf-8"), "replace")
        return text.removeprefix("\ufeff").replace("\0", "")

    @cached_property
    def lines(self) -> list[str]:
        if self.glance and not self.kind:
            return self.start.splitlines(keepends=True)
        return read_lines(self.path, self.options.encoding)

    @property
    def is_text(self) -> bool:
        return self.kind in (None, WORD)

    @property
    def is_xml(self) -> bool:
        return bool(_XML.match(self.start))

    @cached_property
    def xml(self) -> Any:
        """The root, as lxml gives it."""
        from lxml.etree import XMLParser, XMLSyntaxError, fromstring

        text = "".join(read_lines(self.path, self.options.encoding, html=True)).lstrip()
        parser = XMLParser(encoding="utf-8", resolve_entities=False, remove_comments=True)
        try:
            root = fromstring(text.encode(), parser)
        except XMLSyntaxError as error:
            cause = f"this is not valid XML ({error.msg.split(', line')[0]}). Correct that line."
            if "depth" in error.msg:
                cause = "the XML nests over 256 deep, the limit."
            raise QABenchError(f"{self.path}, line {error.lineno}: {cause}") from None
        if (doctype := root.getroottree().docinfo.internalDTD) is not None and doctype.entities():
            raise QABenchError(
                f"{self.path}: the XML declares an entity, and the limit on what those expand to "
                "is nothing. Write its text out, and delete the <!ENTITY> line."
            )
        return root


def read_lines(path: Path, encoding: str | None, html: bool = False) -> list[str]:
    """The lines of a text or a Word file."""
    if path.is_file() and kind_of(path) == WORD:
        from qa_bench.files.word import word_lines

        return word_lines(path)
    found, size = [], 0
    with open_text(path, encoding, html=html) as stream:
        for _, line in lines(stream, path):
            found.append(line)
            check_size(path, size := size + len(line))
    return found


def check_size(path: Path, size: int) -> None:
    if size > MAX_EXAM:
        raise QABenchError(
            f"{path} is over the limit of {MAX_EXAM // 10**6} MB for an exam. Split it."
        )


def is_json(text: list[str], path: Path) -> bool:
    """A file named as JSON is read as JSON despite a stray first line, so that it is told of it."""
    start = [line[:200].lstrip() for line in text[:200]]
    named = any(suffix.lower() in (".json", ".jsonl") for suffix in path.suffixes)
    opens = any(line.startswith(("{", "[")) for line in start)
    return (named and opens) or bool(_JSON.match("".join(start)))
