"""SemEval Task 3's XML, read as subtask B: the related questions are a question's options."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from qa_bench.data.answers.trec import read_judgements
from qa_bench.data.decoding import lines, open_bytes, open_text
from qa_bench.data.exams.assembly import assemble
from qa_bench.data.exams.draft import Draft, FlawError, LayoutError, quoted
from qa_bench.data.limits import MAX_NESTING
from qa_bench.data.options import ReadOptions
from qa_bench.errors import QABenchError
from qa_bench.exam import Exam, Option
from qa_bench.progress import log

_RIGHT = {"perfectmatch": True, "relevant": True, "irrelevant": False}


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


def holds_exam(path: Path, options: ReadOptions) -> bool:
    with open_bytes(path) as stream:
        return b"<OrgQuestion" in stream.read(1 << 16).replace(b"\0", b"")


def read_exam(path: Path, options: ReadOptions) -> Exam:
    root = _parse(path, options.encoding)
    groups: dict[str, list[Element]] = {}
    for original in root.iter("OrgQuestion"):
        groups.setdefault(original.get("ORGQ_ID", ""), []).append(original)
    if not groups:
        raise LayoutError(
            f"{path} has no OrgQuestion, so it is not SemEval Task 3, the one XML form that "
            "qa-bench reads. Save the exam as CSV or JSON Lines."
        )
    exam = assemble(
        (_draft(id_, group, path) for id_, group in groups.items()), path, ReadOptions()
    )
    comments = dict.fromkeys(_text(comment, ".") for comment in root.iter("RelCText"))
    return replace(
        exam, key=exam.key or _key_beside(path, exam), text=tuple(filter(None, comments))
    )


def _parse(path: Path, encoding: str | None) -> Element:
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


def _draft(id_: str, group: list[Element], path: Path) -> Draft:
    """The file repeats an original question once for each of its related ones."""
    place, stem = group[0].attrib["place"], _text(group[0], "OrgQSubject", "OrgQBody")
    related = [question for original in group for question in original.iter("RelQuestion")]
    if all(question.get("RELQ_RANKING_ORDER", "").isdecimal() for question in related):
        related.sort(key=lambda question: float(question.attrib["RELQ_RANKING_ORDER"]))
    options = [Option(q.get("RELQ_ID", ""), _text(q, "RelQSubject", "RelQBody")) for q in related]
    judged = any(question.get("RELQ_RELEVANCE2ORGQ", "?") != "?" for question in related)
    answer = tuple(_relevant(related, path)) if judged else None
    return Draft(place, id_, stem, tuple(options), answer, labelled=True, known=True)


def _relevant(related: list[Element], path: Path) -> Iterator[str]:
    for question in related:
        grade = question.get("RELQ_RELEVANCE2ORGQ", "?")
        if grade.lower() not in _RIGHT:
            raise QABenchError(
                f"{path}, {question.attrib['place']}: the relevance {quoted(grade)} is not one of "
                "PerfectMatch, Relevant, Irrelevant. Correct it."
            )
        if _RIGHT[grade.lower()]:
            yield question.get("RELQ_ID", "")


def _text(element: Element, *children: str) -> str:
    return " ".join(element.findtext(child, "").strip() for child in children).strip()


def _key_beside(path: Path, exam: Exam) -> dict[str, frozenset[str]] | None:
    """The task's folder has a key for each subtask: ours is the one that judges our options."""
    pairs = [(question.id, label) for question in exam.questions for label in question.labels]
    for file in sorted(path.parent.glob("[!.]*.relevancy*")):
        if file.suffix not in (".relevancy", ".gz"):
            continue
        judged = {(row.id, row.label): row.value > 0 for row in read_judgements(file)}
        if missing := [pair for pair in pairs if pair not in judged]:
            if len(missing) == len(pairs):
                continue
            raise QABenchError(
                f"{file} has no line for {quoted(missing[0][1])} of {path.name}. Complete that "
                "key, or move it to another folder."
            )
        log.info("Taking the key from %s.", file)
        return {q.id: frozenset(x for x in q.labels if judged[q.id, x]) for q in exam.questions}
    return None
