// One question: its options, every system's scores side by side, then their evidence.

/** A shape as well as a colour: full if right, hollow if wrong, and a sector for part marks. */
function verdictMark(value, title) {
  const kind = value === 1 ? "right" : value === 0 ? "wrong" : "partly";
  const share = `${Math.round(100 * value)}%`;
  const mark = element(`i.verdict.${kind}`, { title: `${title}: ${value % 1 ? share : kind}` });
  mark.style.setProperty("--share", share);
  return mark;
}

function verdictText(exam, system, place, answer) {
  const value = system.values?.[place];
  if (!answer) return "no answer";
  if (value === undefined) return "";
  if (exam.ranking) return `AP ${value.toFixed(2)}`;
  if (value === 0 || value === 1) return value ? "right" : "wrong";
  return `${Math.round(100 * value)}% (${system.seeds.length > 1 ? "seeds" : "tie"})`;
}

/** Scales differ between systems, so each row's bars are drawn against its own scores. */
function scoreCells(question, scores) {
  if (!scores) return question.options.map(() => text("td.score.quiet", "–"));
  const [low, best] = [Math.min(...scores), Math.max(...scores)];
  const write = scoreWriter(scores);
  return scores.map((score, place) => {
    const right = question.answers?.includes(question.options[place].label);
    const outcome = !question.answers ? "" : right ? ".better" : ".worse";
    const bar = element("i");
    bar.style.width = `${best > low ? 6 + (94 * (score - low)) / (best - low) : 100}%`;
    const picked = score === best;
    return element(
      picked ? `td.score.picked${outcome}` : "td.score",
      {},
      element("div", {}, write(score), picked && text("span.spoken", " (chosen)"), bar),
    );
  });
}

function seedChooser(system, redraw) {
  if (system.seeds.length < 2) return null;
  const options = system.seeds.map((seed, run) => new Option(`seed ${seed}`, run));
  const chooser = element("select.seed", { ariaLabel: `Seed of ${system.label}` }, options);
  chooser.value = system.run;
  chooser.onchange = async () => {
    system.run = Number(chooser.value);
    const view = await redraw();
    [...view.querySelectorAll(".seed")].find((s) => s.ariaLabel === chooser.ariaLabel)?.focus();
  };
  return chooser;
}

function scoreTable(exam, place, answers, redraw) {
  const question = exam.questions[place];
  const heads = question.options.map(({ label }) =>
    element("th.score", { scope: "col" }, optionLabel(question, label)),
  );
  const rows = exam.systems.map((system, row) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, system.label, seedChooser(system, redraw)),
      scoreCells(question, answers[row]?.scores),
      element(
        "td.outcome",
        {},
        system.values && verdictMark(system.values[place], system.label),
        text("span", verdictText(exam, system, place, answers[row])),
      ),
    ),
  );
  const head = element("thead", {}, element("tr", {}, text("th", "System"), heads, element("td")));
  return scroller("Scores", element("table.scores", {}, head, element("tbody", {}, rows)));
}

function optionLabel(question, label) {
  const kind = question.answers?.includes(label) ? "span.label.right" : "span.label";
  return element(kind, { title: label }, shortLabel(question, label));
}

function optionList(exam, question, long) {
  const items = question.options.map(({ label, text: content }) => {
    const right = question.answers?.includes(label);
    return element(
      right ? "li.right" : "li",
      {},
      optionLabel(question, label),
      element("span.text", { dir: "auto" }, content),
      right && text("span.tag", exam.ranking ? "✓ relevant" : "✓ key"),
    );
  });
  return element(long ? "ol.options.long" : "ol.options", {}, items);
}

async function questionView(exam, place, redraw) {
  const question = exam.questions[place];
  const bySeed = await readAnswers(exam.number, place);
  const answers = exam.systems.map((system, row) => bySeed[row][system.run]);
  const cards = await Promise.all(
    exam.systems.map(({ label, seeds, run }, row) => {
      const name = seeds.length > 1 ? `${label}, seed ${seeds[run]}` : label;
      return answers[row] && evidenceCard(name, question, answers[row]);
    }),
  );
  const link = `#${new URLSearchParams({ exam: exam.title, q: question.id })}`;
  const fields = Object.entries(question.metadata).map(([field, value]) => `${field}: ${value}`);
  // Long options would push the scores out of sight, so there the scores come first.
  const long = question.options.reduce((sum, option) => sum + option.text.length, 0) > 1000;
  const body = [optionList(exam, question, long), scoreTable(exam, place, answers, redraw)];
  const key =
    answers.some((answer) => answer?.passages?.length) &&
    element("p.key", {}, text("mark.stem", "in the stem"), text("mark.option", "in the option"));
  return [
    element(
      "p.origin",
      {},
      element("a.permalink", { href: link, title: "This question’s own link" }, question.id),
      fields.map((field) => text("span.tag", field)),
    ),
    element(question.stem.length > 300 ? "h4.stem.long" : "h4.stem", { dir: "auto" }, question.stem),
    long ? body.reverse() : body,
    cards.some(Boolean) && [
      element("div.why", {}, text("h4", "Evidence"), key),
      element("div.cards", {}, cards),
    ],
  ];
}
