"""Documents that people type: plain text, Markdown, MDX and reStructuredText.

Their spans count the characters of the file itself, so each block says where it was typed.
"""

import re
import tomllib
from collections.abc import Iterable, Iterator
from html import escape
from itertools import accumulate, chain, islice, pairwise
from statistics import median
from typing import Any

from qa_bench.corpus.records import leading_id
from qa_bench.corpus.source import WORDS, Block, NoTextError, Record, Source
from qa_bench.corpus.splitting import count_words, document, pieces, sentences, unwrap
from qa_bench.files.limits import MAX_MARKDOWN_DEPTH
from qa_bench.files.markup import HEADINGS, as_typed, html_blocks
from qa_bench.files.text import lines, open_text, raised
from qa_bench.progress import log

_FINISHED = re.compile(r"[.!?。！？…।؟][\"'”’»)\]」』）]*\Z")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')

_FRONT_MATTER = re.compile(r"\s*+(---|\+\+\+) *\n(.{0,20000}?)\n(?:\1|\.\.\.) *(?:\n|\Z)", re.S)
_TEMPLATING = r"""
    (?P<code> ^[ \t>]*+(?P<fence>`{3,}+|~{3,}+)[^`\n]*+\n (?s:.*?) (?:^[ \t>]*+(?P=fence)|\Z)
            | (?P<ticks>`++)[^`\n]++(?P=ticks) )
  | (?P<math> <(?:m:)?math\b (?:(?!<(?:m:)?math\b)(?s:.))*? </(?:m:)?math> )
  | \{\{[<%] [^{}]*? [>%]\}\} | \{%[^{}]*?%\}       # Hugo's shortcodes and Liquid's tags
  | \{: [^{}\n]*+ \} | [ ]\{\#[\w-]++\}$            # Kramdown's attributes, and a heading's id
  | ^[ \t]*+ (?: :{3,}+ [ ]? \{?[\w-]*+\}? | [!?]{3}\+?[ ][\w-]++ ) | \[![A-Z]++\]  # call-outs
  | ^\[\^[\w-]++\]:                                 # a footnote, which would pass for a link
  | ^import\ (?:[\w*, ]*+(?:\{[^{}]*+\}\ )?(?:from\ )?)["'][^"'\n]++["'];?$
"""
_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
_JSX = rf"""| ^export\ (?:.++\n?)++ | \{{/\*[^{{}}]*?\*/\}}
  | </?[A-Z][\w.]*+ (?:"[^"<]*+"|{_BRACES}|[^<>{{}}"])*+ >"""
_CAPTION = re.compile(r"""\b(?:title|caption|label)=(?:"([^"\n]*)"|'([^'\n]*)')""")
_NEVER_CLOSED = {"br", "hr", "img", "input", "li", "p", "source", "td", "th", "tr", "wbr"}

_ADORNMENT = r"(?:={3,}+|-{3,}+|~{3,}+|\^{3,}+|\*{3,}+|\#{3,}+|\+{3,}+|\"{3,}+|'{3,}+|`{3,}+)"
_RST_BLOCK = re.compile(
    rf"^(?:{_ADORNMENT} *\n)?(?P<heading> *+\S.*+)\n{_ADORNMENT} *$|(?:^[^\S\n]*+\S.*+\n?)++", re.M
)
_RST_NAME = re.compile(r"^\.\. (\|[^|\n]{1,80}\|) replace:: (.{1,200})$", re.M)
# The group of each kind of markup, where it has one, is the text that it shows.
_RST_MARKUP = re.compile(
    r"""^[ \t]*+ \.\.\ (?: _.*+ | (?:\|.*?\|\ )?(?:image|figure|include|literalinclude|toctree|index
            |code|code-block|highlight|module|currentmodule)::.*+ | [\w:-]+?::)
          (?:\n[ \t]++:[\w-]++:(?:\ .*+)?$)*+                    # a directive, with its options
      | ^[ \t]*+ [-=+~^*\#]{3}[-=+~^*\#\ ]*+ $                   # a rule, or a table's border
      | ``(.{1,500}?)``
      | (?::[\w:-]{1,40}:)? `[~!]? ([^`]{1,500}?) (?:\s<[^<>`]++>)? `_{0,2}   # a role or a link
      | (?<![\w*]) \*\*?+([^\s*][^*]{0,500})\*\*?+ (?!\w)
      | (?<=:):$ | \\[ ]""",
    re.M | re.X,
)


def read_text(source: Source) -> Iterator[Record]:
    """One fact a line, or prose. How it is to be cut has no say in which."""
    path, choice = source.path, source.settings.text
    with open_text(path, source.options.encoding) as stream:
        numbered = lines(stream, path)
        opening = list(islice(numbered, 500))
        head = [line.strip()[:20_000] for _, line in opening]
        every = chain(opening, numbered)
        if choice == "auto" and (separator := _id_separator(head)):
            log.info("Reading each line of %s as an id and its text, unless text=lines.", path)
            yield from (_fact(line, separator) for line in _paragraphs(every, wrapped=False))
        elif choice == "prose" or (choice == "auto" and _is_prose(head)):
            if choice == "auto" and source.named:
                log.info("Splitting %s as prose. For a passage a line, add --set text=lines.", path)
            yield from pieces(_paragraphs(every, _is_wrapped(head)), source.settings)
        elif source.alone:
            yield from map(_fact, _paragraphs(every, wrapped=False))
        else:
            facts = (b._replace(text=_fact(b).text, kind="line") for b in _paragraphs(every, False))
            yield from pieces(facts, source.settings)


def _fact(line: Block, separator: str = "") -> Record:
    """The line as it stands, less its id and the quotes that a spreadsheet would put round it."""
    text, id_ = line.text.strip(), ""
    if separator and (found := leading_id(text)) and found[1] == separator:
        id_, text = found[0], text.partition(separator)[2].strip()
    if text[0] == '"' and (quoted := _QUOTED.fullmatch(text)):
        text = quoted[1].replace('""', '"').strip()
    return Record(text, line.place, id_)


def _id_separator(head: list[str]) -> str:
    """What follows the id, if each opening line begins with one of its own that has a digit."""
    found = [leading_id(line) or ("", "") for line in head if line]
    ids = {id_ for id_, _ in found if re.search(r"\d", id_)}
    separators = {separator for _, separator in found}
    return separators.pop() if len(ids) == len(found) > 1 and len(separators) == 1 else ""


def _is_prose(head: list[str]) -> bool:
    """Whether a file's opening lines are wrapped, or are paragraphs rather than facts."""
    filled = [unwrap(line) for line in head if line]
    half = sum(map(len, filled)) / 2
    too_long = sum(len(line) for line in filled if count_words(line) > WORDS)
    several_sentences = sum(len(line) for line in filled if len(list(sentences(line))) > 1)
    gaps = sum(bool(line) and not above for above, line in pairwise(head))
    set_apart = gaps > 0 and 2 * gaps >= len(filled) - 1
    return _is_wrapped(head) or too_long > half or (set_apart and several_sentences > half)


def _is_wrapped(head: list[str]) -> bool:
    """Whether there are sentences, and lines break in the middle of them at a steady margin."""
    followed = [line for line, below in pairwise(head) if line and below]
    if not followed:
        return False
    margin = median(map(len, followed))
    broken = sum(
        0.75 * margin <= len(line) <= 1.25 * margin and not _FINISHED.search(line)
        for line in followed
    )
    ends = sum(bool(_FINISHED.search(each.rstrip())) for line in head for each in sentences(line))
    return margin >= 15 and 2 * broken > len(followed) and 6 * ends >= len(followed)


def _paragraphs(numbered: Iterable[tuple[int, str]], wrapped: bool) -> Iterator[Block]:
    held, place, end = "", "", 0
    for number, line in chain(numbered, [(0, "")]):
        if filled := bool(line.strip()):
            held, place = held + line, place if held else f"line {number}"
        end += len(line)
        if held and (not wrapped or not filled or len(held) > 100_000):
            yield Block(held, "text", place, end - len(held) - (not filled) * len(line), held)
            held = ""


@document
def read_markdown(source: Source) -> Iterator[Block]:
    return markdown_blocks(source.text(), source)


def markdown_blocks(typed: str, source: Source) -> Iterator[Block]:
    """Each block goes to the HTML parser by itself, so that no open tag can take the rest."""
    from markdown_it import MarkdownIt

    body = typed
    if (matter := _FRONT_MATTER.match(typed)) and (fields := _front_matter(matter[1], matter[2])):
        body = "\n" * matter[0].count("\n") + typed[matter.end() :]
        for name, value in fields.items():
            if isinstance(value, str) and (name == "title" or count_words(value) > 3):
                line = re.search(rf"(?im)^{re.escape(name)}\b.*(\n[ \t].*)*", matter[0]) or matter
                kind: Any = "heading" if name == "title" else "text"
                yield Block(value, kind, "", line.start(), line[0])
    mdx = ".mdx" in source.path.name.lower()
    body = re.sub(_TEMPLATING + _JSX * mdx, _untemplated, body, flags=re.M | re.X)
    parser = MarkdownIt("commonmark", {"maxNesting": MAX_MARKDOWN_DEPTH}).enable("table")
    links: dict[str, Any] = {}
    tokens = parser.disable(["code"] * mdx).parse(body, links)
    # The parser drops whatever lies deeper, without a word.
    if any(token.level >= MAX_MARKDOWN_DEPTH - 1 for token in tokens):
        raise NoTextError(
            source.path, f"it is nested past the limit of {MAX_MARKDOWN_DEPTH} levels"
        )
    rows, starts = body.split("\n"), [0, *accumulate(len(x) + 1 for x in typed.split("\n"))]
    tags = _NEVER_CLOSED | set(re.findall(r"</(\w[\w:-]*)", body.lower()))
    for above, token in pairwise([tokens[-1], *tokens] if tokens else []):
        if token.type == "tr_open" and token.map:  # It would drop the cells beyond its header's.
            row = re.sub(r"(?<!\\)\|", " ", rows[token.map[0]].lstrip("> "))
            html = _inline_html(parser.parseInline(row, links)[0], parser, tags)
        elif token.type == "inline" and above.tag not in ("td", "th"):
            html = _inline_html(token, parser, tags)
        elif token.type in ("html_block", "fence", "code_block"):
            html = token.content if token.type == "html_block" else escape(token.content)
        else:
            continue
        start, end = (starts[line] for line in token.map or (0, 0))
        blocks = html_blocks(as_typed(html))
        tag = above.tag if above.type == "heading_open" else blocks[0][0] if blocks else ""
        kind = "heading" if tag in HEADINGS and len(blocks) == 1 else "text"
        yield Block(" ".join(text for _, text in blocks), kind, "", start, typed[start:end])


def _front_matter(fence: str, text: str) -> dict[str, Any]:
    """Empty for what only looks like it, such as a note between two rules."""
    import yaml

    try:
        fields = tomllib.loads(text) if fence == "+++" else yaml.load(text, yaml.BaseLoader)
    except (ValueError, yaml.YAMLError, RecursionError):
        return {}
    if not isinstance(fields, dict) or all(n[:1].isupper() and n != "Title" for n in fields):
        return {}
    return {name.lower(): value for name, value in fields.items()}


def _untemplated(match: re.Match[str]) -> str:
    """What a site's generator would consume is dropped, and every line keeps its number."""
    if match["math"]:  # A blank line would end the formula's block.
        return re.sub(r"\n(?=[ \t]*\n)", "\n\xad", match[0])
    captions = " ".join(map("".join, _CAPTION.findall(match[0])))
    return match["code"] or captions + "\n" * match[0].count("\n")


def _inline_html(token: Any, parser: Any, tags: set[str]) -> str:
    """A "tag" that is never closed, as in List<String> or <your-key>, is text. So is 2*3*4."""
    for before, child in pairwise([token, *token.children]):
        name = re.fullmatch(r"<([\w-]+)[^=/]*>", child.content.lower())
        if child.type == "html_inline" and name and name[1] not in tags:
            child.type = "text"
        elif child.tag == "em" and child.markup == "*" and re.search(r"\d\*\d", token.content):
            child.type, child.content = "text", "*" * before.content[-1:].isalnum()
    return str(parser.renderer.renderInline(token.children, parser.options, {}))


@document
def read_rst(source: Source) -> Iterator[Block]:
    """Not by docutils, which drops the body of each directive that only Sphinx knows."""
    names = dict(_RST_NAME.findall(typed := source.text()))
    for match in _RST_BLOCK.finditer(typed):
        text = _RST_NAME.sub("", match["heading"] or match[0])
        text = re.sub(r"\|[^|\n]{1,80}\|", lambda name: names.get(name[0], name[0]), text)
        text = re.sub(r":sup(?:erscript)?:`([^`]{1,80})`", lambda m: raised(m[1]), text)
        text = _RST_MARKUP.sub(lambda m: "".join(m.groups("")), text)
        yield Block(text, "heading" if match["heading"] else "text", "", match.start(), match[0])
