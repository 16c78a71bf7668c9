"""What `reader` asks of a language model, wherever it runs."""

from collections import Counter
from collections.abc import Iterable, Sequence

from qa_bench.errors import QABenchError
from qa_bench.models import replies
from qa_bench.models.prompts import Prompt
from qa_bench.models.replies import Reply, read_reply
from qa_bench.run import UNANSWERED, Scored

_TRIAL, _FEWEST = 8, 3
"""A run stops if its first replies give no answer. Fewer than three show nothing."""
_FIXES = {
    replies.CUT_OFF: "Raise the limit with --set reply_tokens=N, or have the model think less.",
    replies.UNREADABLE: "Try --set prompt=reason, or your own wording with --set template=FILE.",
    replies.REFUSED: "Try your own wording with --set template=FILE, or another model.",
    replies.TOO_LONG: "Lower `passages`, `shots` or `reply_tokens`, or give the model more room.",
    replies.MALFORMED: "Check the address, which usually ends in /v1.",
}


class LanguageModel:
    _has_answered = False

    def fits(self, prompt: Prompt) -> bool:
        """Whether the model can read all of it, as far as is known beforehand."""
        return True

    def is_kept(self, prompt: Prompt) -> bool:
        """Whether its reply is at hand, and need not be paid for."""
        return False

    def generate(self, prompts: Sequence[Prompt]) -> Iterable[Reply]:
        raise NotImplementedError

    def answer(self, prompts: Sequence[Prompt], sets: bool = False) -> list[Scored]:
        """Score each prompt's options: by default, from the model's reply."""

        def ask(some: Sequence[Prompt]) -> list[Scored]:
            pairs = zip(some, self.generate(some), strict=True)
            return [read_reply(prompt, reply, sets) for prompt, reply in pairs]

        # One by one until it has answered, so that little is paid to learn of a fault.
        answers: list[Scored] = []
        while not self._has_answered and len(answers) < min(_TRIAL, len(prompts)):
            answers += ask([prompts[len(answers)]])
            self._has_answered = answers[-1].scores is not None
        if not self._has_answered and len(answers) >= _FEWEST:
            raise _no_answers(answers)
        return answers + ask(prompts[len(answers) :])


def _no_answers(answers: Sequence[Scored]) -> QABenchError:
    shown = [dict(answer.evidence) for answer in answers]
    ((why, _),) = Counter(str(each[UNANSWERED]) for each in shown).most_common(1)
    one = next(each for each in shown if each[UNANSWERED] == why)
    text = " ".join(str(one["reply"] or one.get("reasoning", "")).split())
    return QABenchError(
        f"None of the first {len(answers)} replies gives an answer, so the run stops. In this one, "
        f'{why}: "{text[:300]}{"…" * (len(text) > 300)}". {_FIXES[why]}'
    )
