// The passages that one system read or ranked, and the gold ones that it missed.

const WORD = new RegExp(layout.word, "gu");
const [MOST_PASSAGES, MOST_RANKED] = [3, 5];

/** The passage, with the words marked that share a term with the option, or else the stem. */
function highlighted(passage, stem, option, terms) {
  const termsOf = (word) => terms.get(word) ?? [];
  const matcher = (source) => {
    const held = new Set((source.match(WORD) ?? []).flatMap(termsOf));
    return (word) => termsOf(word).some((term) => held.has(term));
  };
  const [inStem, inOption] = [matcher(stem), matcher(option)];
  const pieces = [];
  let end = 0;
  for (const { 0: word, index } of passage.matchAll(WORD)) {
    const kind = inOption(word) ? "option" : inStem(word) ? "stem" : null;
    if (!kind) continue;
    if (index === end && pieces.at(-1)?.className === kind) pieces.at(-1).append(word);
    else pieces.push(passage.slice(end, index), text(`mark.${kind}`, word));
    end = index + word.length;
  }
  return [pieces, passage.slice(end)];
}

/** A passage's `number`, its `place` from 1 among those read or ranked (0 if missed), its `grade`. */
const cited = ([number, place, grade, score, options]) => ({ number, place, grade, score, options: new Map(options) });

/** Whether the passages are the answer itself, and not what an answer was made from. */
const isRanking = (answer) => answer.isRanking === true;

function gradeTag({ place, grade }, answer, isApart) {
  if (grade === null) return null;
  const graded = isRanking(answer) || grade !== 1;
  const fate = isApart && (!place ? "missed" : !isRanking(answer) && "read");
  return text("b.tag", [grade > 0 ? "gold" : "not relevant", graded && `grade ${grade}`, fate].filter(Boolean).join(", "));
}

/** `isApart` is for gold passages that stand below the system's own. `sought` is marked. */
async function passageQuotes(entries, question, sought, answer, isApart = false) {
  const terms = await readTerms(answer.analyzer);
  const shown = await Promise.all(
    entries.map(async (entry) => {
      const { number, place, grade, score } = entry;
      const [id, source, content] = await readPassage(number);
      return element(
        `blockquote.passage.${grade > 0 ? "gold" : ""}.${isApart && !place ? "missed" : ""}`,
        {},
        foldedBox(element("p", { dir: "auto" }, highlighted(content, question.stem, sought, terms))),
        element(
          "cite",
          {},
          isRanking(answer) && place && text("b", `#${place}`),
          gradeTag(entry, answer, isApart),
          typeof score === "number" && text("b", scoreWriter([score])(score)),
          text("span", [source, id].filter(Boolean).join(" · ")),
        ),
      );
    }),
  );
  const most = isRanking(answer) && !isApart ? MOST_RANKED : MOST_PASSAGES;
  const rest = shown.splice(most);
  const gold = entries.slice(most).filter(({ grade }) => grade > 0).length;
  const summary = `${rest.length} more${gold && gold < rest.length ? `, ${gold} of them gold` : ""}`;
  return [shown, rest.length && element("details", { ontoggle: fitLayout }, text("summary", summary), rest)];
}

/** How much of the gold was found, the gold passages not among `entries`, and what the corpus lacks. */
async function goldPanel(entries, question, sought, answer) {
  const [gold, lacking] = [answer.gold.map(cited), answer.lacking];
  const others = gold
    .filter(({ place }) => !place || !entries.some((entry) => entry.place === place))
    .sort((a, b) => (a.place || Infinity) - (b.place || Infinity) || 0);
  const found = `${gold.filter(({ place }) => place).length} of ${counted(gold.length + lacking.length, "gold passage")}`;
  const names = element("ul.lacking", {}, lacking.map((name) => element("li", { dir: "auto" }, name)));
  return [
    text("h6.recall", isRanking(answer) ? `Found ${found} in its ${answer.depth}` : `Read ${found}`),
    await passageQuotes(others, question, sought, answer, true),
    lacking.length && element("div.flag", {}, text("b", "The corpus lacks:"), foldedBox(names)),
  ];
}

/** The open option, and the buttons that open another. */
function optionChooser({ exam, question, state, link }, system, answer) {
  const name = `option.${system.label}`;
  const chosen = question.options[answer.scores?.indexOf(Math.max(...answer.scores)) ?? 0];
  const open = question.options.find(({ label }) => label === state.get(name)) ?? chosen;
  const buttons = question.options.map((option) => {
    const onclick = () => navigate(link({ [name]: option.label }), { replace: true });
    const key = `${name}=${option.label}`;
    const properties = { onclick, key, ariaPressed: option === open, title: option.text };
    return element("button", properties, optionParts(exam, question, option));
  });
  return [open, element("div.choices", { role: "group", ariaLabel: "Passages for an option" }, buttons)];
}

/** The option's passages, best first, then any that were found for the question as a whole. */
function passagesFor(open, question, entries) {
  return entries
    .filter(({ options }) => options.has(open.label) || !question.options.some((o) => options.has(o.label)))
    .map((entry) => ({ ...entry, score: entry.options.get(open.label) }))
    .sort((a, b) => (b.score ?? -Number.MAX_VALUE) - (a.score ?? -Number.MAX_VALUE));
}

/** Where an option was chosen, its words are marked. Elsewhere those of the right answers are. */
async function passagesPanel(shown, system, answer) {
  const { question } = shown;
  const [open, chooser] = question.options.length && !isRanking(answer) ? optionChooser(shown, system, answer) : [];
  const all = answer.passages.map(cited);
  const entries = open ? passagesFor(open, question, all) : all;
  const right = question.options.filter(({ label }) => question.answers?.includes(label)).map((o) => o.text);
  const sought = open?.text ?? (question.references ?? right).join(" ");
  const none = text("p.quiet", `No passage was found${open ? " for this option" : ""}.`);
  return [
    !isRanking(answer) && text("h6", open ? "Passages for" : "Passages"),
    chooser,
    entries.length ? await passageQuotes(entries, question, sought, answer) : none,
    answer.gold && (await goldPanel(entries, question, sought, answer)),
    !isRanking(answer) && answer.depth > all.length && text("p.quiet", `It read ${answer.depth} passages in all.`),
  ];
}
