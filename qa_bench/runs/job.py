"""A request with everything resolved: ready to be looked up by identity, or scored."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

from qa_bench.exam import Exam
from qa_bench.files.hashing import digest, exam_contents, exam_hash, gold_hash
from qa_bench.language import warn_of_script
from qa_bench.parts.declaration import Context, Member, Needs, Provenance
from qa_bench.parts.part import Part
from qa_bench.progress import log
from qa_bench.retrieval.registry import RetrieverSettings
from qa_bench.run import Inputs, Manifest, Solver
from qa_bench.runs.identity import object_states, part_code, settings_by_content, versions
from qa_bench.runs.recipes import is_unseen, recipe, stored_recipe, total_usage
from qa_bench.runs.request import Request, member_parts, reads_passages, with_retriever
from qa_bench.systems.registry import RETRIEVE, StoredRun
from qa_bench.systems.runner import Runner


@dataclass(frozen=True)
class Job:
    request: Request
    system: Part
    exam: Exam
    train: Exam | None
    context: Context
    members: tuple[Manifest, ...] = ()

    @property
    def needs(self) -> Needs:
        return self.system.needs

    @property
    def provenance(self) -> Provenance:
        return self.system.provenance

    @property
    def runner(self) -> type[Runner]:
        return cast(type[Runner], self.system.kind)

    @cached_property
    def inputs(self) -> Inputs:
        index, gold, train = self.context.opened_index, self.context.gold, self.context.train
        given = {id_: [passage.id for passage in own] for id_, own in gold.items()}
        return Inputs(
            system=self.system.name,
            exam=exam_contents(self.exam),
            train=exam_contents(self.train) if self.train else self._of_members("train"),
            index=index.identity if index else self._of_members("index"),
            language=self.context.language if self.needs.language else None,
            settings=settings_by_content(self.system),
            seed=self.context.seed if self.needs.seed or self._member_seeded else None,
            members=[member.identity for member in self.members],
            code=part_code(self.system),
            versions=versions(self.system, self.context.language),
            gold=digest(given) if given else "documents" if self.context.by_document else None,
            training_gold=gold_hash(train.gold) if train else None,
            state=object_states(self.system),
        )

    @property
    def retrieves(self) -> bool:
        return self.system.name == RETRIEVE

    @cached_property
    def retrieval(self) -> str:
        """The identity of its retriever's work, whichever system asks for it."""
        retriever = self.system.held.get("retriever")
        if retriever is None or retriever.name == "none":
            return ""
        inputs, needs, index = self.inputs, retriever.needs, self.context.opened_index
        made_from = [
            *(retriever.name, settings_by_content(retriever), part_code(retriever)),
            *(versions(retriever, self.context.language), object_states(retriever)),
            index and [index.identity, index.sources],
            *(needs.seed and inputs.seed, needs.train and inputs.train),
            needs.language and self.context.language,
            *(inputs.gold, inputs.training_gold),
        ]
        return digest(made_from)

    @property
    def _solver(self) -> Solver | None:
        if not reads_passages(self.system):
            return None
        alone, inputs = with_retriever(self.system, "none"), self.inputs
        made_from = [
            *(inputs.system, settings_by_content(alone), part_code(alone), object_states(alone)),
            *(versions(alone, self.context.language), inputs.train if alone.needs.train else None),
        ]
        return Solver(hash=digest(made_from), passages=self.needs.passages)

    @cached_property
    def identity(self) -> str:
        """For a system with unseen inputs, its run's identity takes in its scores as well."""
        return digest(self.inputs.model_dump())

    def _of_members(self, name: str) -> str | None:
        """Members' inputs count as the job's own, so that a table can say how two jobs differ."""
        return next(filter(None, (getattr(member.inputs, name) for member in self.members)), None)

    @property
    def _member_seeded(self) -> bool:
        return any(member.inputs.seed == self.context.seed for member in self.members)

    def with_members(self, members: list[tuple[Member, Manifest]]) -> "Job":
        context = replace(self.context, members=tuple(member for member, _ in members))
        return replace(self, context=context, members=tuple(manifest for _, manifest in members))

    def fitted_runner(self) -> Runner:
        runner: Runner = self.system.build(replace(self.context, retrieval=self.retrieval))
        if self.train:
            runner.fit(self.train)
        return runner

    @cached_property
    def manifest(self) -> Manifest:
        """All that is known before scoring."""
        index = self.context.opened_index
        members_index = next((member.index for member in self.members if member.index), None)
        members_train = next((member.train for member in self.members if member.train), None)
        earlier = [index.command] if index else []
        stored = [part.kind is StoredRun for part in member_parts(self.system)]
        members = list(zip(self.members, stored, strict=True))
        for member, is_stored in members:
            # This job's command runs a member that is a system, but not a stored run.
            earlier += member.commands if is_stored else member.commands[:-1]
        commands = [*earlier, command] if (command := self._command(members_train)) else []
        caveats = [*self.provenance.caveats, *(c for m in self.members for c in m.caveats)]
        return Manifest(
            identity=self.identity,
            inputs=self.inputs,
            system=self.system.name,
            dataset=self.exam.name,
            split=self.exam.split,
            exam_hash=exam_hash(self.exam),
            stage="retrieval" if self.retrieves else "answers",
            settings=self.system.values(),
            changed=self.system.changed(),
            train=self.train.title if self.train else members_train,
            index=index.name if index else members_index,
            index_sources=index.sources if index else None,
            named=self.request.name is not None,
            label=self.request.label,
            origin=self.request.origin,
            own_train=not self.request.train or self.request.origin is not None,
            member_recipes=[stored_recipe(m) if s else recipe(m) for m, s in members],
            member_usage=total_usage(self.members),
            unseen=self.provenance.opaque or any(is_unseen(m) and not s for m, s in members),
            ranked=not self.members or any(member.ranked for member in self.members),
            sets=self.context.sets,
            sample=len(self.exam) == self.request.limit,
            ceiling=self.provenance.ceiling or any(member.ceiling for member in self.members),
            solver=self._solver,
            gold_files=self.request.gold_files if self.retrieves else [],
            used_key=uses_key(self.system),
            repeatable=self.provenance.repeatable and all(m.repeatable for m in self.members),
            caveats=list(dict.fromkeys([*caveats, *self._warnings()])),
            commands=list(dict.fromkeys(command for command in commands if command)),
        )

    def _command(self, members_train: str | None) -> str | None:
        request, index = self.request, self.context.opened_index
        names = [index.name] if index else [m.index for m in self.members if m.index]
        return request.command(
            [
                *(("--train", train) for train in request.train if self.train or members_train),
                ("--index", (request.index or names[0]) if names else None),
                ("--language", None if self.context.language == "en" else self.context.language),
                ("--seed", self.inputs.seed),
            ]
        )

    def _warnings(self) -> list[str]:
        questions, parts = self.exam.questions, self.system.walk()
        warnings = [
            text for part in parts for text in part.kind.check_exam(part.settings, questions)
        ]
        # Members carry their own caveats, and what a user's class reads is not known.
        ours = all(part.is_ours for part in self.system.walk())
        if ours and not (self.members or self.needs.context) and any(q.context for q in questions):
            warnings.append("It does not read the questions' reading passages.")
        if self.needs.language or self.needs.index:
            stems = (question.stem for question in self.exam.questions)
            if warning := warn_of_script(stems, self.context.language, "the exam"):
                warnings.append(warning)
        if self.train:
            seen = {(question.stem, question.options) for question in self.train.questions}
            shared = sum((q.stem, q.options) in seen for q in self.exam.questions)
            if shared > len(self.exam) / 10:
                warnings.append(f"It was trained on {shared} of the questions it is scored on.")
                log.warning("Warning: %s", warnings[-1])
        for member in self.context.members:
            if missing := sum(q.id not in member.scores for q in self.exam.questions):
                warnings.append(
                    f'Its member "{member.name}" lacks {missing} of the questions, '
                    "and counts there as a tie of all options."
                )
                log.warning("Warning: %s", warnings[-1])
        return warnings


def uses_key(system: Part) -> bool:
    settings = (part.settings for part in system.walk())
    queries = (each.query for each in settings if isinstance(each, RetrieverSettings))
    return system.needs.key or "answer" in queries
