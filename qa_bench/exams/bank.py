"""What the formats of question banks share: kinds to skip, subjects, options with credit."""

from collections import defaultdict
from collections.abc import Sequence

from qa_bench.errors import QABenchError
from qa_bench.exam import Option
from qa_bench.exams.assembly import TOO_MANY_FOR_CHANCE
from qa_bench.exams.draft import ANY_ONE, Draft, LayoutError, letter, quoted
from qa_bench.exams.files import ExamFile
from qa_bench.exams.keys import MARKED_TEXT
from qa_bench.files.limits import MAX_CELL
from qa_bench.progress import log

PICTURE = "[picture]"


class Bank:
    """A file's multiple-choice questions, and the places of the others, by kind."""

    def __init__(self, file: ExamFile) -> None:
        named = file.options.headers()
        if any(named.values()):
            raise LayoutError(f"{file.path} has no columns to name. Leave out --columns.")
        self.path = file.path
        self._without_passages = "context" in named
        self.subject = ""
        self._drafts: list[Draft] = []
        self._skipped: dict[str, list[str]] = defaultdict(list)

    def skip(self, place: str, kind: str) -> None:
        self._skipped[kind].append(place)

    def enter(self, category: str) -> None:
        """Moodle's category, such as `$course$/top/Cells`, is the subject of what follows."""
        parts = (part.strip() for part in category.split("/"))
        self.subject = "/".join(p for p in parts if p and p != "top" and p[0] + p[-1] != "$$")

    def add(self, draft: Draft) -> None:
        if max(map(len, draft.texts)) > MAX_CELL:
            raise QABenchError(
                f"{self.path}, {draft.place}: a text of the question is over the limit of "
                f"{MAX_CELL:,} characters. Shorten it."
            )
        if sum(option.text == PICTURE for option in draft.options) > 1:
            self.skip(draft.place, "with pictures for options")
        else:
            if self.subject:
                draft.metadata = {"subject": self.subject, **draft.metadata}
            draft.context *= not self._without_passages
            draft.labelled = draft.known = True
            self._drafts.append(draft)

    def add_weighted(
        self, place: str, name: str, stem: str, choices: Sequence[tuple[str, float]], single: bool
    ) -> None:
        """Options with their credit in percent. Partial credit is right only if none is full.

        With `single`, one option is to be picked, even if several would earn the credit.
        """
        marks = [MARKED_TEXT.fullmatch(text) for text, _ in choices]
        labels = [letter(position) for position in range(len(choices))]
        # Letters that were typed into the options are their labels, even after a shuffle. Two or
        # three that end in a full stop may be initials.
        typed = {m[1].upper(): (m[2], w) for m, (_, w) in zip(marks, choices, strict=True) if m}
        if set(typed) == set(labels) and (len(labels) > 3 or choices[0][0][1] != "."):
            choices = [typed[label] for label in labels]
        full = any(weight >= 100 for _, weight in choices)
        options = tuple(Option(x, text) for x, (text, _) in zip(labels, choices, strict=True))
        earns = (weight >= 100 if full else weight > 0 for _, weight in choices)
        if right := tuple(x for x, earned in zip(labels, earns, strict=True) if earned):
            metadata = ANY_ONE if single and len(right) > 1 else {}
            self.add(Draft(place, name, stem, options, right, metadata, flagged=True))
        else:
            self.skip(place, "with no right option")

    def add_true_false(self, place: str, name: str, stem: str, true: bool) -> None:
        choices = [("True", 100 * true), ("False", 100 * (not true))]
        self.add_weighted(place, name, stem, choices, single=True)

    def drafts(self) -> list[Draft]:
        """The questions, once the rest is announced. Their names are ids if they all can be."""
        count = sum(map(len, self._skipped.values()))
        kinds = "; ".join(
            f"{len(places)} {quoted(kind)[1:-1]} ({_some(places)})"
            for kind, places in list(self._skipped.items())[:20]
        )
        if count and not self._drafts:
            raise QABenchError(f"{self.path} holds no multiple-choice questions, only {kinds}.")
        if count:
            total = count + len(self._drafts)
            log.warning("Skipped %d of the %d questions in %s: %s.", count, total, self.path, kinds)
        if pictured := [d.place for d in self._drafts if any(PICTURE in text for text in d.texts)]:
            log.warning(
                "%d question(s) in %s have a picture, which no system sees (%s).",
                len(pictured),
                self.path,
                _some(pictured),
            )
        names = {draft.id for draft in self._drafts if draft.id and len(draft.id.split()) == 1}
        for draft in self._drafts:
            draft.flagged &= len(self._drafts) >= TOO_MANY_FOR_CHANCE
            draft.id = draft.id if len(names) == len(self._drafts) else None
        return self._drafts


def _some(places: list[str]) -> str:
    return ", ".join(places[:3]) + ", …" * (len(places) > 3)
