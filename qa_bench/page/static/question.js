// One question: its options, every system's scores side by side, then their evidence.

/** A shape as well as a colour: full if right, hollow if wrong, and a sector for part marks. */
function outcomeIcon(exam, system, place) {
  const value = system.values?.[place] ?? null;
  if (value === null) return null;
  const kind = system.refused.has(place) || value === 0 ? "wrong" : value === 1 ? "right" : "partly";
  const mark = element(`i.icon.${kind}`, { title: `${system.label}: ${outcomeText(exam, system, place)}` });
  mark.style.setProperty("--share", `${100 * value}%`);
  return mark;
}

function outcomeText(exam, system, place) {
  const value = system.values?.[place];
  if (system.refused.has(place)) return "no answer";
  if (typeof value !== "number") return system.values ? "not judged" : "";
  if (!exam.verdicts) return `${exam.measure} ${fixed(value, 2)}`;
  if (value === 0 || value === 1) return value ? "right" : "wrong";
  return `${percent(value)} (${system.seeds.length > 1 ? "seeds" : "tie"})`;
}

function scoreCell(question, place, picked, figure, bar) {
  const right = question.answers?.includes(question.options[place].label);
  const outcome = !question.answers ? "" : right ? ".better" : ".worse";
  return element(
    picked ? `td.score.picked${outcome}` : "td.score",
    {},
    element("div", {}, figure, picked && text("span.visually-hidden", " (chosen)"), bar),
  );
}

/** Scales differ between systems, so each row's bars are drawn against its own scores. */
function scoreCells(question, { scores }) {
  if (!scores) return question.options.map(() => text("td.score.quiet", "–"));
  const [low, best] = [Math.min(...scores), Math.max(...scores)];
  const write = scoreWriter(scores);
  return scores.map((score, place) => {
    const bar = element("i");
    bar.style.width = `${best > low ? 6 + (94 * (score - low)) / (best - low) : 100}%`;
    return scoreCell(question, place, score === best, write(score), bar);
  });
}

/** The grade of each of the best passages in turn. A dot is one that nobody judged. */
function gradesCell({ passages = [] }) {
  const grades = passages.map(cited).map(({ grade }) => text(grade > 0 ? "b" : "span", grade ?? "·"));
  return element("td.grades", {}, grades);
}

function ranksCell({ gold = [], lacking = [] }) {
  const ranks = gold.map(([, place]) => place).filter(Boolean).sort((a, b) => a - b);
  const missed = gold.length - ranks.length;
  const parts = [
    ranks.slice(0, 10).join(", ") + (ranks.length > 10 ? ` and ${ranks.length - 10} more` : ""),
    missed && `${missed} missed`,
    lacking.length && `${lacking.length} not in the corpus`,
  ];
  return text("td.ranks", parts.filter(Boolean).join("; ") || "–");
}

const writtenCell = ({ text: written }) =>
  written ? element("td.written", {}, foldedBox(element("p", { dir: "auto" }, written))) : text("td.quiet", "–");

/** The columns between a system's name and its outcome, for whatever the answers hold. */
function answerColumns(question, answers) {
  const head = (name) => element("th", { scope: "col" }, name);
  if (answers.some(isRanking)) {
    return [[head("Grades from the top"), head("Ranks of the gold passages")], (a) => [gradesCell(a), ranksCell(a)]];
  }
  if (!question.options.length) return [head("Answer"), writtenCell];
  const heads = question.options.map(({ label }) => element("th.score", { scope: "col" }, optionLabel(question, label)));
  return [heads, (answer) => scoreCells(question, answer)];
}

/** The place among the system's runs of the seed that the address names, or else the first. */
function shownRun({ label, seeds }, state) {
  return Math.max(0, seeds.map(String).indexOf(state.get(`seed.${label}`)));
}

/** A message for each seed or option in the address that this question lacks. */
function missingChoices(exam, place, state) {
  return [...state].flatMap(([name, value]) => {
    const [, kind, label] = name.match(/^(seed|option)\.(.*)/s) ?? [];
    if (!kind) return [];
    const system = exam.systems.find((each) => each.label === label);
    if (!system) return missing("system", label);
    const known = kind === "seed" ? system.seeds : exam.questions[place].options.map((o) => o.label);
    return known.map(String).includes(value) ? [] : `There is no ${kind} “${value}” for ${label}.`;
  });
}

function seedChooser({ state, link }, system) {
  if (system.seeds.length < 2) return null;
  const key = `seed.${system.label}`;
  const options = system.seeds.map((seed) => new Option(`seed ${seed}`, seed));
  const chooser = element("select.seed", { key, ariaLabel: `Seed of ${system.label}` }, options);
  chooser.selectedIndex = shownRun(system, state);
  chooser.onchange = () => navigate(link({ [key]: chooser.value }), { replace: true });
  return chooser;
}

/** `answers` maps each system to its answer. */
function scoreTable(shown, answers) {
  const { exam, place, question } = shown;
  const [heads, cells] = answerColumns(question, [...answers.values()]);
  const rows = [...answers].map(([system, answer]) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, breakable(system.label), seedChooser(shown, system)),
      cells(answer),
      element("td.outcome", {}, outcomeIcon(exam, system, place), text("span", outcomeText(exam, system, place))),
    ),
  );
  return tableBox("scores", "Scores", [text("th", "System"), heads, element("td")], rows);
}

function optionLabel(question, label) {
  const kind = question.answers?.includes(label) ? "span.label.right" : "span.label";
  return element(kind, { title: label }, shortLabel(question, label));
}

function optionParts(exam, question, option) {
  return [
    optionLabel(question, option.label),
    element("span.text", { dir: "auto" }, option.text),
    question.answers?.includes(option.label) && text("span.tag", exam.answering === "ranking" ? "✓ relevant" : "✓ key"),
  ];
}

/** The options with the key among them, or the references. A query has neither. */
function keyList(exam, question, long) {
  const items = question.options.map((option) => {
    const kind = question.answers?.includes(option.label) ? "li.right" : "li";
    return element(kind, {}, optionParts(exam, question, option));
  });
  const reference = (content, tag) =>
    element("li.right", {}, element("span.text", { dir: "auto" }, content), text("span.tag", tag));
  items.push(...(question.references ?? []).map((content) => reference(content, "✓ reference")));
  if (question.references?.length === 0) items.push(reference("The question has no answer.", "✓"));
  return items.length && element(long ? "ol.options.long" : "ol.options", {}, items);
}

function readingPassage(exam, { context }) {
  if (context === undefined) return null;
  const region = { role: "region", ariaLabel: "Reading passage", dir: "auto" };
  return foldedBox(element("div.context", region, exam.contexts[context]));
}

/** What the audit found, and the question, passage or options that it found it in. */
function flagNote(exam, { name, where, match, similarity, q }) {
  const source = q ? element("a", { href: linkTo("", { exam: exam.title, q }) }, where) : where;
  const share = similarity !== null && ` (${percent(similarity)} alike)`;
  return element(
    "div.flag",
    {},
    element("p", {}, text("b", `Audit: ${name}`), where && [" · ", source], share),
    match && foldedBox(element("p.match", { dir: "auto" }, match)),
  );
}

/** `link(changes)` gives the address of this question with those changes. */
async function questionView(exam, place, state, link) {
  const question = exam.questions[place];
  const shown = { exam, place, question, state, link };
  const bySeed = await readAnswers(exam.number, place);
  // The systems that the filters name come first.
  const rank = ([{ label }]) => ["wrong", "right"].findIndex((name) => state.get(name) === label);
  const given = exam.systems.map((system, row) => [system, bySeed[row][shownRun(system, state)]]);
  const answers = new Map(given.sort((a, b) => rank(b) - rank(a)));
  const cards = await Promise.all([...answers].map(([system, answer]) => evidenceCard(shown, system, answer)));
  const fields = Object.entries(question.metadata).map(([field, value]) => `${field}: ${value}`);
  // Long options would push the scores out of sight, so there the scores come first.
  const long = question.options.reduce((sum, option) => sum + option.text.length, 0) > 1000;
  const body = [keyList(exam, question, long), scoreTable(shown, answers)];
  const key =
    cards.some((card) => card?.querySelector("mark")) &&
    element("p.key", {}, text("mark.stem", "in the stem"), body[0] && text("mark.option", question.options.length ? "in the option" : "in a reference"));
  return [
    element(
      "p.origin",
      {},
      element("a.permalink", { href: link(), key: "permalink", title: "This question’s own link" }, question.id),
      fields.map((field) => text("span.tag", field)),
    ),
    question.flags?.map((flag) => flagNote(exam, flag)),
    readingPassage(exam, question),
    element(question.stem.length > 300 ? "h4.stem.long" : "h4.stem", { dir: "auto" }, question.stem),
    long ? body.reverse() : body,
    place >= exam.explained && text("p.quiet", "Its evidence is not on this page, but in each run’s answers.jsonl."),
    cards.some(Boolean) && [
      element("div.evidence-heading", {}, text("h4", "Evidence"), key),
      element("div.cards", {}, cards),
    ],
  ];
}
