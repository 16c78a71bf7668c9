"""An XML file as a tree, within the limits on nesting and entities."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from qa_bench.errors import QABenchError
from qa_bench.exams.draft import FlawError
from qa_bench.files.limits import MAX_NESTING
from qa_bench.files.text import lines, open_text


class _Tree(TreeBuilder):
    """Keeps the line of each element, and refuses deep nesting as soon as it is met."""

    depth = 0
    line = 1

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise FlawError(f"the XML nests over {MAX_NESTING} deep, the limit.")
        return super().start(tag, {**attributes, "place": f"line {self.line}"})

    def end(self, tag: str, /) -> Element:
        self.depth -= 1
        return super().end(tag)


def read_xml(path: Path, encoding: str | None) -> Element:
    """The root. Each element has its line in the attribute `place`."""
    tree = _Tree()
    parser = DefusedXMLParser(target=tree)
    try:
        with open_text(path, encoding) as stream:
            for number, line in lines(stream, path):
                tree.line = number
                parser.feed(line)
        root: Element = parser.close()
    except FlawError as flaw:
        raise flaw.at(path, f"line {tree.line}") from None
    except DefusedXmlException:
        raise QABenchError(
            f"{path}, line {tree.line}: the XML declares an entity, and the limit on what those "
            "expand to is nothing. Write its text out, and delete the <!ENTITY> line."
        ) from None
    except ParseError as error:
        cause = str(error).partition(":")[0]
        raise QABenchError(
            f"{path}, line {tree.line}: this is not valid XML ({cause}). Correct that line."
        ) from None
    return root
