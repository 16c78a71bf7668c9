"""What `qa-bench index --set` takes."""

from typing import Literal, Self

from pydantic import Field, model_validator

from qa_bench.settings import Settings


class CorpusSettings(Settings):
    """How files become passages."""

    words: int = Field(100, ge=1)
    """The most words in a passage cut from a document. A Chinese character counts as a word."""
    overlap: int = Field(0, ge=0)
    """Up to this many words from the end of a passage open the next one too."""
    text: Literal["auto", "lines", "prose"] = "auto"
    """Whether a plain text file holds one passage a line, or prose to split."""
    titles: bool | Literal["auto"] = "auto"
    """Whether a passage's title or heading is searched with it. auto: only in BEIR's records."""
    ids: Literal["own", "numbered"] = "own"
    """Whether records keep their own ids, or are numbered through the corpus."""
    exam: Literal["answers", "evidence"] = "answers"
    """What an exam gives: its training stems with their right answers, or all its gold evidence."""

    @model_validator(mode="after")
    def _overlap_leaves_room(self) -> Self:
        if 2 * self.overlap > self.words:
            raise ValueError(f"overlap={self.overlap} is over half of words={self.words}")
        return self
