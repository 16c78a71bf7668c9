// One question: its options, every system's scores side by side, then their evidence.

/** A shape as well as a colour: full if right, hollow if wrong, and a sector for part marks. */
function outcomeIcon(value, title) {
  const kind = value === 1 ? "right" : value === 0 ? "wrong" : "partly";
  const share = percent(value);
  const mark = element(`i.icon.${kind}`, { title: `${title}: ${value % 1 ? share : kind}` });
  mark.style.setProperty("--share", share);
  return mark;
}

function outcomeText(exam, system, place, answer) {
  const value = system.values?.[place];
  if (!exam.retrieval && (!answer.scores || answer.unanswered)) return "no answer";
  if (value === undefined) return "";
  if (exam.ranking) return `AP ${fixed(value, 2)}`;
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
function scoreCells(question, { scores, unanswered }) {
  if (!scores || unanswered) return question.options.map(() => text("td.score.quiet", "–"));
  const [low, best] = [Math.min(...scores), Math.max(...scores)];
  const write = scoreWriter(scores);
  return scores.map((score, place) => {
    const bar = element("i");
    bar.style.width = `${best > low ? 6 + (94 * (score - low)) / (best - low) : 100}%`;
    return scoreCell(question, place, score === best, write(score), bar);
  });
}

/** Where a retrieval ranks the question's gold passages. */
function goldRanks({ gold }) {
  const ranks = (gold ?? []).map(([, rank]) => rank).filter(Boolean).sort((a, b) => a - b);
  const missed = gold && gold.length - ranks.length;
  const parts = [ranks.join(", "), missed && `${missed} missed`].filter(Boolean);
  return text("td.ranks", parts.join("; ") || "–");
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

function scoreTable(shown, answers) {
  const { exam, place, question } = shown;
  const heads = exam.retrieval
    ? element("th", { scope: "col" }, "Ranks of the gold passages")
    : question.options.map(({ label }) => element("th.score", { scope: "col" }, optionLabel(question, label)));
  const rows = exam.systems.map((system, row) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, system.label, seedChooser(shown, system)),
      exam.retrieval ? goldRanks(answers[row]) : scoreCells(question, answers[row]),
      element(
        "td.outcome",
        {},
        system.values && outcomeIcon(system.values[place], system.label),
        text("span", outcomeText(exam, system, place, answers[row])),
      ),
    ),
  );
  const corner = text("th", exam.retrieval ? "Retriever" : "System");
  const head = element("thead", {}, element("tr", {}, corner, heads, element("td")));
  return scrollBox("Scores", element("table.scores", {}, head, element("tbody", {}, rows)));
}

function optionLabel(question, label) {
  const kind = question.answers?.includes(label) ? "span.label.right" : "span.label";
  return element(kind, { title: label }, shortLabel(question, label));
}

function optionParts(exam, question, option) {
  return [
    optionLabel(question, option.label),
    element("span.text", { dir: "auto" }, option.text),
    question.answers?.includes(option.label) && text("span.tag", exam.ranking ? "✓ relevant" : "✓ key"),
  ];
}

function optionList(exam, question, long) {
  const items = question.options.map((option) => {
    const kind = question.answers?.includes(option.label) ? "li.right" : "li";
    return element(kind, {}, optionParts(exam, question, option));
  });
  return element(long ? "ol.options.long" : "ol.options", {}, items);
}

function readingPassage(exam, { context }) {
  if (context === undefined) return null;
  const region = { tabIndex: 0, role: "region", ariaLabel: "Reading passage", dir: "auto" };
  return element("div.context", region, exam.contexts[context]);
}

/** What the audit found, and the question, passage or options that it found it in. */
function flagNote(exam, { name, where, match, similarity, q }) {
  const source = q ? element("a", { href: linkTo("", { exam: exam.title, q }) }, where) : where;
  const share = similarity !== null && ` (${percent(similarity)} alike)`;
  return element(
    "div.flag",
    {},
    element("p", {}, text("b", `Audit: ${name}`), where && [" · ", source], share),
    match && element("p.match", { dir: "auto" }, match),
  );
}

/** `link(changes)` gives the address of this question with those changes. */
async function questionView(exam, place, state, link) {
  const question = exam.questions[place];
  const shown = { exam, place, question, state, link };
  const bySeed = await readAnswers(exam.number, place);
  const answers = exam.systems.map((system, row) => bySeed[row][shownRun(system, state)]);
  const cards = await Promise.all(exam.systems.map((system, row) => evidenceCard(shown, system, answers[row])));
  const fields = Object.entries(question.metadata).map(([field, value]) => `${field}: ${value}`);
  // Long options would push the scores out of sight, so there the scores come first.
  const long = question.options.reduce((sum, option) => sum + option.text.length, 0) > 1000;
  const body = [optionList(exam, question, long), scoreTable(shown, answers)];
  const key =
    cards.some((card) => card?.querySelector("mark")) &&
    element("p.key", {}, text("mark.stem", "in the stem"), text("mark.option", "in the option"));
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
    cards.some(Boolean) && [
      element("div.evidence-heading", {}, text("h4", "Evidence"), key),
      element("div.cards", {}, cards),
    ],
  ];
}
