// The passages that one system read or ranked, and the gold ones that it missed.

const WORD = new RegExp(layout.word, "gu");
const MOST_PASSAGES = 3;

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

/** Each of `entries` is a passage's `number`, perhaps with its `score`, `rank` and a `gold` tag. */
async function passageQuotes(entries, { stem }, option, analyzer, most = MOST_PASSAGES) {
  const terms = await readTerms(analyzer);
  const shown = await Promise.all(
    entries.map(async ({ number, score, rank, gold, missed }) => {
      const [id, source, content] = await readPassage(number);
      return element(
        `blockquote.passage.${gold ? "gold" : ""}.${missed ? "missed" : ""}`,
        {},
        element("p", { dir: "auto" }, highlighted(content, stem, option, terms)),
        element(
          "cite",
          {},
          rank && text("b", `#${rank}`),
          gold && text("b.tag", gold),
          score !== undefined && text("b", scoreWriter([score])(score)),
          text("span", [source, id].filter(Boolean).join(" · ")),
        ),
      );
    }),
  );
  const [rest, folded] = [shown.splice(most), entries.slice(most)];
  const gold = folded.filter((entry) => entry.gold).length;
  const summary = `${rest.length} more${gold && gold < rest.length ? `, ${gold} of them gold` : ""}`;
  return [shown, rest.length && element("details", {}, text("summary", summary), rest)];
}

/** The `entries` with their gold ones tagged, then the gold passages that are not among them. */
async function passagesWithGold(entries, question, option, answer, most) {
  const quotes = (some, limit) => passageQuotes(some, question, option, answer.analyzer, limit);
  const idOf = async (number) => (await readPassage(number))[0];
  const gold = await Promise.all(
    (answer.gold ?? []).map(async ([number, place]) => ({ number, place, id: await idOf(number) })),
  );
  const ids = await Promise.all(entries.map(({ number }) => idOf(number)));
  const isGold = (place) => gold.some(({ id }) => id === ids[place]);
  const tagged = entries.map((entry, place) => ({ ...entry, gold: isGold(place) && "gold" }));
  const ranks = "ranking" in answer;
  const none = text("p.quiet", `No passage was found${ranks ? "" : " for this option"}.`);
  const listed = entries.length ? await quotes(tagged, most) : none;
  if (!answer.gold) return listed;
  if (!gold.length) return [listed, text("p.quiet", "The corpus lacks this question’s gold evidence.")];

  const others = gold
    .filter(({ id }) => !ids.includes(id))
    .sort((a, b) => (ranks ? (a.place || Infinity) - (b.place || Infinity) : a.place - b.place) || 0)
    .map(({ number, place }) => ({
      number,
      rank: ranks && place,
      gold: !place ? "gold, missed" : ranks ? "gold" : "gold, read",
      missed: !place,
    }));
  const found = `${gold.filter(({ place }) => place).length} of ${counted(gold.length, "gold passage")}`;
  const heading = ranks ? `Found ${found} in its ${answer.ranking}` : `Read ${found}`;
  return [listed, text("h6.recall", heading), await quotes(others)];
}

/** The open option's passages, best first, then any that were found for the question as a whole. */
async function passagesPanel({ exam, question, state, link }, system, answer) {
  const name = `option.${system.label}`;
  const chosen = question.options[answer.scores?.indexOf(Math.max(...answer.scores)) ?? 0];
  const open = question.options.find(({ label }) => label === state.get(name)) ?? chosen;
  const buttons = question.options.map((option) => {
    const onclick = () => navigate(link({ [name]: option.label }), { replace: true });
    const key = `${name}=${option.label}`;
    const properties = { onclick, key, ariaPressed: option === open, title: option.text };
    return element("button", properties, optionParts(exam, question, option));
  });
  const labels = question.options.map(({ label }) => label);
  const entries = (answer.passages ?? [])
    .map(([number, scores]) => ({ number, scores: new Map(scores) }))
    .filter(({ scores }) => scores.has(open.label) || !labels.some((label) => scores.has(label)))
    .map(({ number, scores }) => ({ number, score: scores.get(open.label) }))
    .sort((a, b) => (b.score ?? -Number.MAX_VALUE) - (a.score ?? -Number.MAX_VALUE));
  return [
    text("h6", "Passages for"),
    element("div.choices", { role: "group", ariaLabel: "Passages for an option" }, buttons),
    await passagesWithGold(entries, question, open.text, answer),
    answer.read && text("p.quiet", `It read ${counted(answer.read, "passage")} in all.`),
  ];
}

/** A retrieval's best passages, with the words of the right options marked. */
function rankingPanel({ question }, answer) {
  const entries = (answer.passages ?? []).map(([number, score], i) => ({ number, score, rank: i + 1 }));
  const right = question.options.filter(({ label }) => question.answers?.includes(label));
  return passagesWithGold(entries, question, right.map((option) => option.text).join(" "), answer, 5);
}
