// Why one system answered as it did.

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

/** The option's passages, best first, then any that were found for the question as a whole. */
async function passageList(question, option, { passages, analyzer }) {
  const labels = question.options.map(({ label }) => label);
  const found = passages
    .map(([number, scores]) => ({ number, scores: new Map(scores) }))
    .filter(({ scores }) => scores.has(option.label) || !labels.some((label) => scores.has(label)))
    .map(({ number, scores }) => ({ number, score: scores.get(option.label) }))
    .sort((a, b) => (b.score ?? -Number.MAX_VALUE) - (a.score ?? -Number.MAX_VALUE));
  if (!found.length) return [text("p.quiet", "No passage was found for this option.")];
  const terms = await readTerms(analyzer);
  const shown = await Promise.all(
    found.map(async ({ number, score }) => {
      const [id, source, content] = await readPassage(number);
      const origin = text("span", [source, id].filter(Boolean).join(" · "));
      const figure = score !== undefined && text("b", scoreWriter([score])(score));
      return element(
        "blockquote.passage",
        {},
        element("p", { dir: "auto" }, highlighted(content, question.stem, option.text, terms)),
        element("cite", {}, figure, origin),
      );
    }),
  );
  const rest = shown.splice(MOST_PASSAGES);
  if (rest.length) shown.push(element("details", {}, text("summary", `${rest.length} more`), rest));
  return shown;
}

async function passagesPanel({ exam, question, state, link }, system, answer) {
  const name = `option.${system.label}`;
  const chosen = question.options[answer.scores.indexOf(Math.max(...answer.scores))];
  const open = question.options.find(({ label }) => label === state.get(name)) ?? chosen;
  const buttons = question.options.map((option) => {
    const onclick = () => navigate(link({ [name]: option.label }), { replace: true });
    const key = `${name}=${option.label}`;
    const properties = { onclick, key, ariaPressed: option === open, title: option.text };
    return element("button", properties, optionParts(exam, question, option));
  });
  const group = { role: "group", ariaLabel: "Passages for an option" };
  const passages = await passageList(question, open, answer);
  return [text("h6", "Passages for"), element("div.choices", group, buttons), passages];
}

function neighboursPanel(neighbours) {
  return [
    text("h6", `Nearest training question${neighbours.length > 1 ? "s" : ""}`),
    neighbours.map(([id, stem, answer, similarity]) =>
      element(
        "blockquote.neighbour",
        {},
        element("p", { dir: "auto" }, stem),
        element("p", {}, text("span.quiet", "Its answer: "), text("b", answer)),
        element("cite", {}, text("b", `similarity ${fixed(similarity, 2)}`), text("span", id)),
      ),
    ),
  ];
}

function wordsPanel(title, words = []) {
  const items = words.map((word) => text("li", word));
  return words.length ? [text("h6", title), element("ul.words", {}, items)] : [];
}

function partsPanel(question, parts) {
  const heads = question.options.map(({ label }) => text("th.number", shortLabel(question, label)));
  const rows = parts.map(([name, scores]) => {
    const [write, best] = [scoreWriter(scores), Math.max(...scores)];
    const leads = (score) => score === best && scores.some((other) => other < best);
    const cells = scores.map((s) => text(leads(s) ? "td.number.strong" : "td.number", write(s)));
    return element("tr", {}, element("th", { scope: "row" }, name), cells);
  });
  const head = element("thead", {}, element("tr", {}, element("td"), heads));
  const table = element("table.parts", {}, head, element("tbody", {}, rows));
  return [text("h6", "Made from"), scrollBox("Parts of the scores", table)];
}

/** A card of one system's evidence, or null if it gave none. */
async function evidenceCard(shown, system, answer) {
  const { question, state } = shown;
  const seed = system.seeds.length > 1 ? `, seed ${system.seeds[shownRun(system, state)]}` : "";
  const panels = [
    answer.note && text("p.note", answer.note),
    answer.passages && (await passagesPanel(shown, system, answer)),
    answer.neighbours?.length && neighboursPanel(answer.neighbours),
    answer.parts?.length && partsPanel(question, answer.parts),
    wordsPanel("Words dropped", answer.dropped),
    wordsPanel("Words with no vector", answer.unknown),
    answer.other?.map(([key, value]) => [text("h6", key), text("pre", value)]),
  ].flat(Infinity);
  const heading = text("h5", system.label + seed);
  return panels.some(Boolean) ? element("section.evidence", {}, heading, panels) : null;
}
