"""What a part declares of itself, besides its settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What a part is given. What it does not need stays out of its runs' identity."""

    train: bool | Literal["optional"] = False
    index: bool = False
    seed: bool = False
    language: bool = False
    members: tuple[Any, ...] = ()
    """Other systems, each in any form that `fusion` takes, or runs by name."""
    member_training: int = 0
    """On how many training questions, at most, it wants its members' scores too."""

    def __or__(self, other: "Needs") -> "Needs":
        pairs = zip(vars(self).items(), vars(other).values(), strict=True)
        either = {name: mine or theirs for (name, mine), theirs in pairs}
        return Needs(**either | {"train": True} if other.train is True else either)


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """What else can change a part's scores, and what readers of its figures must know."""

    libraries: tuple[str, ...] = ()
    """Distributions whose versions count."""
    language_libraries: Callable[[str], tuple[str, ...]] = lambda language: ()
    """Those that count for one language."""
    models: Mapping[str, str] = field(default_factory=dict)
    """Each model's revision."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """Settings that name a file or folder, which then stands for its contents."""
    opaque: bool = False
    """Whether it has inputs that we cannot see, so that it is reused only on request."""
    repeatable: bool = True
    saw_exams: bool = False
    """Whether a pretrained model may have seen the training split, so its scores there mislead."""
    caveats: tuple[str, ...] = ()

    def __or__(self, other: "Provenance") -> "Provenance":
        """That of a part and of one that it holds. Each part's files are its own."""
        return Provenance(
            libraries=self.libraries + other.libraries,
            language_libraries=lambda language: (
                self.language_libraries(language) + other.language_libraries(language)
            ),
            models={**self.models, **other.models},
            files=self.files,
            opaque=self.opaque or other.opaque,
            repeatable=self.repeatable and other.repeatable,
            saw_exams=self.saw_exams or other.saw_exams,
            caveats=self.caveats + other.caveats,
        )


class Declared:
    """A class that a registry can name. By default it needs nothing, and hides nothing."""

    named_by: ClassVar[str | None] = None
    """The setting that stands in place of its name, as a file's path or a model's name does."""

    @classmethod
    def needs(cls, settings: Any) -> Needs:
        return Needs()

    @classmethod
    def provenance(cls, settings: Any) -> Provenance:
        return Provenance()
