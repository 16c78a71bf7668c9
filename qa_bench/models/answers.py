"""Finding the final answer in a reply, in English or Chinese. Where a person would doubt, none."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from qa_bench.models.language_model import after_thoughts

_MARKUP = re.compile(
    r"\\(?:text|math)[a-z]*|\\[()\[\] ,]|</?(?:b|strong|em|p)>|<\|\w+\|>|[*_`$#\"“”「」{]"
    r"|(?<![A-Za-z])'|'(?![A-Za-z])|^[ \t]*[-•>][ \t]|(?<=[ \t])[ \t]+|\r",
    re.MULTILINE,
)
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "。、【】[]’}\u3000\xa0\t", ".,()()'    "
)


def _any(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.MULTILINE)


_WORD = r"A-Za-z0-9À-ɏ"
_BEST = r"(?:correct|right|best|final|closest|most (?!tempt|mislead|common|popular)\w+|only \w+)"
_IS = r"(?:is|are|(?:would|should|must|will|has to|seems to|appears to) be)\b"
_SURELY = r"(?:[ ,]+(?:\w+ly|therefore|thus|then|still|indeed|most)\b,?){0,2}"
_DECLARES = _any(
    rf"(?:\banswers?(?:\(s\))?|\b(?:{_BEST}|my) (?:\w+ )?(?:option|choice|one|letter|statement"
    rf"|response|pick)s?|^ ?(?:choice|conclusion|solution|correct(?=:)))"
    r"(?: (?:to|for|here|among|from)\b[^.:\n]{0,80}?)?"
    rf"{_SURELY} ?(?:{_IS}{_SURELY}|[:=]|-+>?|[–—→]|$)"
    r"|\\boxed|<(?:final)?answer>|\bfinalanswer ?:"
    r"|\b(?:I|we)(?:'d|'ll|'m| am| would| will)? (?:choose|pick|select|say|go(?:ing)? with)\b"
    r"|(?:答案|(?:正确|最佳|合适|恰当|符合题意)的?(?:选项|选择|一项|说法)?)"
    r"(?:应该|应当|应|就)?(?:[是为為:)]|$)|答案|答:|[选選][择擇]?"
)
_CONCLUDES = _any(
    r"\b(?:it is|it's|it must be|so|therefore|thus|hence|that leaves|I meant?|scratch that"
    r"|correction)\b[,:]?|(?:\.\.\. ?|(?<=actually),? )no,|所以是?|应该?是|[而,]是|认为是|更正:?"
)
_DISOWNS = _any(
    r"(?:\b(?:wrong|incorrect|tempting|common|popular|not the|previous|first|(?:an)?other|second"
    r"|next|worst|least|your|naive|obvious)[ -](?:\w+ )?"
    r"|(?:错误?|不(?:要|可|宜|正确)?|别|没|误|其他|初步|次佳?)[的应能该]*|(?:format|example),? )\Z"
    r"|(?:\b(?:if|whether|unless|suppose|initially|at first|first thought|doubt|unlikely|no way"
    r"|(?:not|n't|cannot) (?:think|believe|say|sure|true|confirm)"
    r"|(?:might|may|could|some|many|people|students) (?:think|say|assume|believe|argue|guess))\b"
    r"|n't think|如果|假如|有人|很多|乍一?看|不认为|无法)(?:(?!\b(?:so|but)\b)[^.,;:!?\n])*\Z"
)
_SUPPOSES = _any(
    r"(?:\b(?:if|had)\b(?! I\b)|如果|假如)[^.!?\n]*(?:would be|那么|就是|则)[^.!?\n]*\Z"
)
_IF = _any(r"(?:^|[.!?]) ?(?:if\b(?! [Iw]e?\b)|如果|假如|若)[^.!?\n]*\Z")
_TALKED_OF = _any(r" (?:is|only)\b(?! (?:the|correct|right))|的")
_PLAINLY = _any(
    r"(?:^|[^\w ]|\b(?:so|thus|therefore|hence|then|but|and|that|means|think|believe|\w+ly)"
    r"|所以|因此|故|本题|即|我|最终|综上)[ ,]*(?:(?:the|my|our|an?) )?"
    rf"(?:(?:{_BEST}|better|actual|real|true|revised|corrected|updated) )*[应该]*\Z"
)
_RETHINKS = _any(
    r"\b(?:wait|actually|however|but|on second thought|on reflection)\b|等等|其实|(?=correction\b)"
)
_RETRACTS = _any(
    r"\b(?:that|this)(?: is|'s| was) (?:wrong|incorrect|not right|not correct|not it|a mistake)"
    r"|\b(?:wait|hmm),? no\b|\bno,? wait\b|\bI was wrong\b|\breconsider\b|(?:^|[.,!])不对"
    r"|(?=\.\.\. ?no,|\b(?:oops|sorry),? I mean|\bscratch that|更正|哦不)"
)
_ALSO = re.compile(r"\b([A-Z]) is (?:also|equally) (?:correct|right)(?:[.!]|$)")
_NEXT_QUESTION = _any(
    r"\n ?(?:\(?(?:question|q|problem|human|user|问题|题目) ?\d*\)? ?(?::|(?<=\d)\.|$)"
    r"|(?:the following are|answer this) multiple.choice"
    r"|.*\?\s*(?:a: ?|answer: ?)?let's think step by step"
    r"|.*(?:\?|\.\.\.|\n ?options:)\s*(?:options:\s*)?(?P<list>)(?-i:\(?A[.)] ?.+\s\(?B[.)])"
    r"|.*\n(?P<whole>)(?-i:\(?A[.)] .{1,60}\n\(?B[.)] .{1,60}\n\(?C[.)] ))"
)
_STEP = re.compile(r"(?<!\S)\(?([a-h]|i{1,3}|iv)[.)](?= (?!(?:is|are|and|or|because|since)\b)\S)")
_LEAD = _any(r"[\s:(]*(?:(?:options?|choices?|letters?|answer)\b|选项)?[ :(]*")
_LETTERS = re.compile(rf"(?:[A-Z]+|[a-z])(?![{_WORD}'+]|-(?![A-Z]\b)[{_WORD}]|\.[A-Za-z]\.)")
_AFTER_LETTER = _any(r" ?(?:选项|项)?[ .):,–—-]*\(?")
_JOINS = _any(
    r"[ ).]*(?:(?:, )?(?:as well as|plus)\b|(?:[,;&+|\n]\s*(?:and\b)?|and\b)(?: also\b)?"
    r"|以及|还有|[和与及跟]| )(?: ?\\boxed)?|</answer>\s*<answer>"
)
_HEDGES = _any(
    r"[ ),(]*(?:吗?\?|(?:and/)?or\b(?: \w+ly| maybe| perhaps)?|/|或者?|还是选?|也可能是)"
)
_RANGE = _any(r" ?(?:[-–~至到]|to\b|through\b) ?(?=[A-Z]\b)")
_ENDS = _any(
    r"[ )]*(?:$|[.,;!(<&]|[和与及都均]|以及|(?:and|or|because|since|as|are|only)\b"
    r"|(?-i:[A-Z] [A-Z]\b|[A-Z]$))"
)
_GOES_ON = re.compile(r"[ ),]*(?:\([^()\n]*\) ?)?(?!because|since|as\b|only)(?=[a-z])")
_ENDS_TEXT = _any(r"[ )]*(?:$|[.,;:!?(<–—]|- |[或和]|(?:is|are|and|or|because|since|as)\b)")
_NO_ARTICLE = _any(
    r" (?:because|since|as|is|and|or|for|which|but|given|due|based|seems|with"
    r"|plus|to [A-Z]\b|through)\b"
)
_WRONG = _any(
    r"\b(?:incorrect|wrong|false|not|no)\b|n't\b|错|不正确|不对|不符|不是|不一定|是否|排除|[✗✘❌]"
)
_RIGHT = _any(
    rf"(?:\b{_IS}{_SURELY}(?: both| all| also)? (?:the |my )?|[-–—:(,.] ?)"
    rf"(?:{_BEST}|answers?\b)(?: (?:answer|option|choice|one)s?)?(?: here)?"
    r"[ )]*(?:$|[.,;:!]|(?:because|since|as|and|while)\b)|正确(?!吗)|符合题意|[✓✔✅]"
)
_DISMISSED = _any(
    r"[ ).,:–—-]*(?:(?:is|are) |是)?(?:incorrect|wrong|not (?:correct|right)"
    r"|(?:错|不正确|不对)(?!误?的?[答选]))"
)
_SENTENCE = _any(
    r"^|(?<=[.!;,])(?<!\.\w\.) ?(?:(?:so|thus|therefore|hence|but|and|only)\b,? "
    r"|所以|因此|只有|故)*"
)
_ITEM = re.compile(
    r"(?:^|(?<=[.;])|(?<=\w)(?<!not)(?<!than)(?= \([A-Z]\) \w)) ?(?:Option |选项)?\(?([A-Z])"
    r"(?:[):]|\.(?![A-Z]\.)| -)",
    re.MULTILINE,
)
_EXPLAINS = _any(r"explanation|\bother|\bwhy\b|解析|解释|其他")
_UNSURE = _any(r"\b(?:if|whether|unless|might|may|could|perhaps|maybe|either|unlike|but)\b|\?")
_CALLED = _any(r"(?:\b(?:is|are|be|called|as)|是|为)[:\s]*")
_NAMED = re.compile(r"(?i:option|choice) [A-Z]\b|选项[A-Z]|\([A-Z]\)|\b[A-Z][.)] ")


class Answer(NamedTuple):
    chosen: frozenset[int]
    """The options' places."""
    place: int | None = None
    """Where in the reply its letter stands, if it was given as one letter."""


class _Mention(NamedTuple):
    """Options named in a row. None are chosen where it hedges between them."""

    chosen: frozenset[int]
    end: int
    place: int | None = None


def find_answer(
    reply: str, letters: Sequence[str], options: Sequence[str], *, sets: bool = False
) -> Answer | None:
    """The one option that the reply settles on or, with `sets`, all of them."""
    said = after_thoughts(reply)
    texts = [_plain(option)[0] for option in options]
    text, places = _plain(said)
    text = _without_step_numbers(text, _Reading(text, letters, texts, sets))
    ends = islice(_own_questions(text, _Reading(text, letters, texts, sets)), 3)
    readings = (_Reading(text[:end], letters, texts, sets) for end in (*ends, None))
    found = next(filter(None, (reading.final() for reading in readings)), None)
    if not found or not found.chosen or (len(found.chosen) > 1 and not sets):
        return None
    start = len(reply) - len(said)
    return Answer(found.chosen, None if found.place is None else start + places[found.place])


def _without_step_numbers(text: str, reading: "_Reading") -> str:
    """Small letters that count from "(a)" or "(i)", and name no option's text, number its steps."""
    marks = [
        mark
        for mark in _STEP.finditer(text)
        if not reading.option_at(mark.end() + 1, mark[1].upper())
        and not re.search(
            r"(?:\b(?:is|answer|option|not|choose):?) \Z", text[: mark.start()][-9:], re.I
        )
    ]
    counts = [mark[1] for mark in marks]
    opens = counts == ["a"] and marks[0].start() == 0 and text.count(" ") > 4
    for mark in marks if opens or counts[:2] in (["a", "b"], ["i", "ii"]) else ():
        text = f"{text[: mark.start()]}{';':<{len(mark[0])}}{text[mark.end() :]}"
    return text


def _own_questions(text: str, reading: "_Reading") -> Iterator[int]:
    """Where a model that has answered goes on to a question of its own making."""
    for question in _NEXT_QUESTION.finditer(text):
        if question.lastgroup is None:
            yield question.start()
            continue
        # A list that weighs our own options again is second thoughts.
        start = question.start(question.lastgroup)
        ours = reading.option_at(text.index("A", start) + len("A. "), "A")
        bare = ours and re.match(r"\.?\s+\(?B[.)]", text[ours.end : ours.end + 9])
        lead = text[max(0, question.start() - 80) : start]
        rethinks = _RETHINKS.search(lead) or re.search(r"(?i)\blet(?: me|'s)|check", lead)
        new = bare if ours else not _WRONG.search(question[0], start - question.start())
        if new and not rethinks:
            yield question.start()


def _plain(text: str) -> tuple[str, list[int]]:
    """Without markup or full-width forms, and where each of its characters came from."""
    text = text.translate(_PLAIN)
    edges = [(0, 0), *(mark.span() for mark in _MARKUP.finditer(text)), (len(text), 0)]
    places = [n for (_, start), (end, _) in pairwise(edges) for n in range(start, end)]
    return "".join(text[n] for n in places), places


class _Reading:
    def __init__(
        self, text: str, letters: Sequence[str], options: Sequence[str], sets: bool
    ) -> None:
        self.text, self.letters, self.sets = text.rstrip(), list(letters), sets
        self.options = [option.strip(" .\n").lower() for option in options]

    def final(self) -> _Mention | None:
        """What it declares last or else opens with, unless it then thinks better of that."""
        opens = self._opening()
        found = self._declared(has_opened=bool(opens)) or opens
        if found is None:
            return self._concluded(0) or self._judged_right(0) or self._only_one_named()
        more = {m[1] for m in _ALSO.finditer(self.text, found.end)}.intersection(self.letters)
        if found.chosen and more:
            found = found._replace(chosen=found.chosen.union(map(self.letters.index, more)))
        turn = _RETRACTS.search(self.text, found.end)
        if again := _RETHINKS.search(self.text, found.end) or turn:
            later = self._concluded(again.end()) or self._judged_right(again.end())
            # "This is wrong" may be said of another option, in an explanation.
            own = turn and not _NAMED.search(self.text, found.end, turn.start())
            return later or (None if own else found)
        return found

    def _declared(self, *, has_opened: bool) -> _Mention | None:
        """As in "the answer is B", "B is the answer", or a last line of just the answer."""
        found: list[_Mention] = []
        for cue in _DECLARES.finditer(self.text):
            if has_opened and _IF.search(self.text[max(0, cue.start() - 200) : cue.start()]):
                continue
            if mention := self._after(cue):
                found += self._beside(found[-1], cue, mention) if found else [mention]
        last = self.text.rfind("\n") + 1
        closing = self._mention(last)
        if closing and not self._rest(closing).strip(" ).!") and not self._ends_a_list(last):
            # An option's text under its explanation is no second answer.
            found += [closing] * (closing.place is not None or not found)
        return max(found, key=lambda mention: (mention.end, len(mention.chosen)), default=None)

    def _beside(self, earlier: _Mention, cue: re.Match[str], found: _Mention) -> list[_Mention]:
        """Another answer than an earlier one counts if it is plainly given. An aside does not."""
        if found.chosen == earlier.chosen or found.end <= earlier.end:
            return [found]
        before = self.text[max(0, cue.start() - 200) : cue.start()]
        if _IF.search(before) or _TALKED_OF.match(self.text, found.end):
            return []
        plain = cue[0][0] in "\\<" or _PLAINLY.search(before.rpartition("\n")[2])
        return [found if plain else _Mention(frozenset(), found.end)]

    def _ends_a_list(self, line: int) -> bool:
        """Whether the last line follows on from the item or the answer before it."""
        start = self.text.rfind("\n", 0, max(0, line - 1)) + 1
        above = self._mention(start) if self._start(start) < line else None
        if above and above.end >= line:
            return True
        items = self._items(0, len(self.text))
        return len(items) > 1 and items[-1][0] >= line and items[-1][1] > items[-2][1]

    def _after(self, cue: re.Match[str]) -> _Mention | None:
        before = max(0, cue.start() - 200)
        if _DISOWNS.search(self.text[before : cue.start()]):
            return None
        found = self._mention(cue.end())
        if not found or _SUPPOSES.search(self.text[before : cue.end()]):
            return None
        if _DISMISSED.match(self.text, found.end):
            return None
        if "\n" in self.text[cue.end() : self._start(cue.end())]:
            return self._unless_listed(found) or self._all_listed(found)
        return found

    def _all_listed(self, first: _Mention) -> _Mention | None:
        """A set that is given as a list of some of the options, each with a word on why."""
        lines = re.compile(r".*(?:\n+\(?[A-Z][.):].*)*").match(self.text, first.end)
        end = lines.end() if lines else first.end
        chosen = first.chosen | {self.letters.index(x) for _, x in self._items(first.end, end)}
        doubted = len(chosen) == len(self.letters) or _WRONG.search(self.text, first.end, end)
        return (
            _Mention(chosen, end) if self.sets and chosen > first.chosen and not doubted else None
        )

    def _opening(self) -> _Mention | None:
        found = self._mention(0)
        if not found or _DISMISSED.match(self.text, found.end):
            return None
        marked = re.match(r"[.):]| ?(?:$|[\n(–—-]|,? ?(?:because|since|因为))", self._rest(found))
        if not marked or (found.place is None and self._rest(found).strip(" .!")[:1] not in "\n"):
            return None
        return self._unless_listed(found)

    def _unless_listed(self, found: _Mention) -> _Mention | None:
        """The head of a list that goes through the options is no answer."""
        others = self._items(found.end, found.end + 2000)
        if not others or _EXPLAINS.search(self.text, found.end, others[0][0]):
            return found
        if self.sets:
            return None
        bare = found.place is not None and self.text[found.place + 1 : found.place + 2] == "\n"
        goes_on = found.chosen == {self.letters.index(others[0][1]) - 1}
        return None if goes_on and not bare else found

    def _concluded(self, start: int) -> _Mention | None:
        """As in "so it is B", with nothing more in the sentence."""
        for cue in reversed(list(_CONCLUDES.finditer(self.text, start))):
            found = self._after(cue)
            if found and re.match(r"[ )]*(?:$|[.!\n]|, not\b)", self._rest(found)):
                return found
        return None

    def _judged_right(self, start: int) -> _Mention | None:
        """Those of which it says "is correct", as it goes through the options."""
        right: list[_Mention] = []
        for found in self._subjects(start):
            said = re.split(r"\n|(?<=\w)[.;,!] ?(?=\(?[A-Z]\b|Option|选项)", self._rest(found))[0]
            verdict = _RIGHT.search(said)
            if verdict and not _WRONG.search(said, 0, verdict.end()):
                right.append(found)
        chosen = frozenset(n for found in right for n in found.chosen)
        if not right or not all(found.chosen for found in right):
            return None
        return _Mention(chosen, right[-1].end, right[-1].place)

    def _subjects(self, start: int) -> Iterator[_Mention]:
        starts = [m.end() for m in _SENTENCE.finditer(self.text) if m.end() >= start]
        starts += [m.end() for m in re.finditer(r"\bI (?:think|believe)(?: that)? ", self.text)]
        for place in sorted(n for n in starts if n >= start):
            found = self._mention(place)
            if found and (
                found.place is not None or re.match(" (?:is|are) the ", self._rest(found))
            ):
                yield found

    def _only_one_named(self) -> _Mention | None:
        """As in "it is known as B. mercury" or "the liquid metal is mercury", of no other."""
        named = [name.start() for name in _NAMED.finditer(self.text)]
        lower = self.text.lower()
        worded = {n for n, option in enumerate(self.options) if option and option in lower}
        after_verb = [cue.end() for cue in _CALLED.finditer(self.text)]
        for place in (named if len(named) == 1 else []) if named else after_verb[-1:]:
            sentence = re.split(r"[.!?]\s|\n(?=.)", self.text[:place].rstrip())[-1]
            found = self._mention(place)
            if not found or _WRONG.search(sentence) or _UNSURE.search(sentence):
                return None
            rest = re.split(r"[.!\n]", self._rest(found))[0]
            if _DISOWNS.search(sentence) or _DISMISSED.match(rest) or "?" in rest:
                return None
            if named and place in after_verb and not sentence.endswith(" as"):
                return found
            others = {n for n in worded - found.chosen if self._names(n, found.chosen)}
            # Without a verb before it, a letter needs its own text; a bare text must end the reply.
            spelt = worded & found.chosen if named else not self._rest(found).strip(" .!")
            if spelt and not _WRONG.search(rest) and (named or not others):
                return found if not rest.strip(" )") or rest[0] == "," else None
        return None

    def _names(self, option: int, chosen: frozenset[int]) -> bool:
        """Whether its text stands as whole words, and not just inside a chosen option's."""
        text = self.options[option]
        whole = re.search(rf"(?<![{_WORD}]){re.escape(text)}(?![{_WORD}])", self.text.lower())
        return bool(whole) and not any(text in self.options[n] for n in chosen)

    def _mention(self, place: int) -> _Mention | None:
        """The options that are named from here on."""
        first = self._one(place)
        if first is None:
            return None
        chosen, end, sentence = first.chosen, first.end, None
        for _ in self.letters:
            if (hedge := _HEDGES.match(self.text, end)) and (
                hedge[0].endswith("?") or self._one(hedge.end())
            ):
                return _Mention(frozenset(), hedge.end())
            if (span := _RANGE.match(self.text, end)) and (to := self._one(span.end())):
                chosen |= frozenset(range(max(chosen, default=0), max(to.chosen, default=-1) + 1))
                end = to.end
            aside = re.compile(r" ?\([^()\n]{2,200}\)").match(self.text, end)
            join = _JOINS.match(self.text, aside.end() if aside else end)
            more = join and self._one(join.end())
            if not join or not more or not _ENDS.match(self.text, more.end):
                break
            # What follows one answer in a paragraph of its own explains it.
            if not self.sets and join[0].count("\n") > 1:
                break
            if "\n" in join[0] or join[0].rstrip().endswith("."):
                sentence = _Mention(chosen, end, first.place)
            chosen, end = chosen | more.chosen, more.end
        # In "A and C. B and D are gases", the last two begin a sentence of their own.
        rest = _GOES_ON.match(self.text, end)
        if sentence and rest and not _RIGHT.match(self.text, rest.end()):
            return sentence
        return _Mention(chosen, end, first.place)

    def _one(self, place: int) -> _Mention | None:
        """A letter, perhaps with its option's text; letters run together; or a text alone."""
        start = self._start(place)
        worded = self.option_at(start)
        letter = _LETTERS.match(self.text, start)
        if worded and (not letter or worded.end > start + 1 or not self._allowed(letter[0])):
            return worded if _ENDS_TEXT.match(self.text, worded.end) else None
        if not letter or not self._allowed(letter[0]):
            if re.compile(r"both (?!both)", re.IGNORECASE).match(self.text, start):
                return self._one(start + len("both"))
            article = re.compile(r"(?:the|an?) ", re.IGNORECASE).match(self.text, start)
            found = article and self.option_at(article.end())
            return found if found and _ENDS.match(self.text, found.end) else None
        chosen, end = frozenset(map(self.letters.index, letter[0].upper())), letter.end()
        gap = _AFTER_LETTER.match(self.text, end)
        own = self.option_at(gap.end()) if gap else None
        if own and own.chosen & chosen:
            return _Mention(chosen, own.end, start)
        if own and own.end - end > 3 and re.match(r"[ ).]*(?:$|\n)", self._rest(own)):
            return _Mention(frozenset(), own.end)  # the letter of one option, the text of another
        is_word = letter[0] in "AI" or letter[0].islower()
        follows = re.compile(rf" (?![A-Z]\b)[{_WORD}]").match(self.text, end)
        if is_word and follows and not _NO_ARTICLE.match(self.text, end):
            found = self.option_at(end + 1)
            return found if found and _ENDS.match(self.text, found.end) else None
        return _Mention(chosen, end, start)

    def option_at(self, start: int, letter: str = "") -> _Mention | None:
        """The longest option whose text stands here. Equal options cannot be told apart."""
        fitting = [
            (len(option), n)
            for n, option in enumerate(self.options)
            if letter in ("", self.letters[n])
            if option and self.text[start : (end := start + len(option))].lower() == option
            if not re.match(rf"[{_WORD}]{{2}}|\d[.,/]\d", self.text[end - 1 : end + 2])
        ]
        size = max(fitting, default=(0, 0))[0]
        return (
            _Mention(frozenset(n for s, n in fitting if s == size), start + size) if size else None
        )

    def _allowed(self, run: str) -> bool:
        return set(run.upper()) <= set(self.letters) and list(run) == sorted(set(run))

    def _items(self, start: int, end: int) -> list[tuple[int, str]]:
        found = _ITEM.finditer(self.text, start, end)
        return [(item.start(1), item[1]) for item in found if item[1] in self.letters]

    def _start(self, place: int) -> int:
        lead = _LEAD.match(self.text, place, place + 100)
        return lead.end() if lead else place

    def _rest(self, mention: _Mention) -> str:
        return self.text[mention.end : mention.end + 400]
