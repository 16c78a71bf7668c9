// Why one system answered as it did.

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
  return words.length ? [text("h6", title), foldedBox(element("ul.words", {}, items))] : [];
}

function partsPanel(question, parts) {
  const heads = question.options.map(({ label }) => text("th.number", shortLabel(question, label)));
  const rows = parts.map(([name, scores]) => {
    const [write, best] = [scoreWriter(scores), Math.max(...scores)];
    const leads = (score) => score === best && scores.some((other) => other < best);
    const cells = scores.map((s) => text(leads(s) ? "td.number.strong" : "td.number", write(s)));
    return element("tr", {}, element("th", { scope: "row" }, name), cells);
  });
  return [text("h6", "Made from"), tableBox("parts", "Parts of the scores", [element("td"), heads], rows)];
}

/** The prompt, the reasoning and the reply, whole, and what the server said of them. */
async function replyPanel(answer) {
  const box = (title, content) => [
    text("h6", title),
    content ? foldedBox(element("pre.exchange", { dir: "auto" }, content)) : text("p.quiet", "Empty."),
  ];
  const spelt = async (piece) => (typeof piece === "string" ? piece : (await readPassage(piece))[2]);
  const messages = (answer.prompt ?? []).map(async ([role, pieces]) => {
    const content = (await Promise.all(pieces.map(spelt))).join("");
    return [role && text("b.role", role), text("span", content)];
  });
  const { model, finish_reason, usage, request } = answer;
  const facts = Object.entries({ Model: model, "Finish reason": finish_reason, Usage: usage, Request: request })
    .filter(([, value]) => value)
    .map(([name, value]) => [text("dt", name), text("dd", value)]);
  return [
    messages.length && box("Prompt", await Promise.all(messages)),
    answer.reasoning && box("Reasoning", answer.reasoning),
    typeof answer.reply === "string" && box("Reply", answer.reply),
    facts.length && element("dl.served", {}, facts),
  ];
}

/** A row for each order of the options, each under the label that it has in the exam. */
function rotationsPanel(question, rotations) {
  const rows = rotations.map(([order, chosen], turn) => {
    const cells = order.map((place) => optionCell(question, place, chosen.includes(place)));
    const name = element("th", { scope: "row" }, turn ? `Moved ${turn}` : "As given");
    const remark = !chosen.length ? "no answer" : "";
    return element("tr", {}, name, cells, text("td.quiet", remark));
  });
  const heads = [text("th", "Place"), question.options.map((_, place) => text("th", place + 1)), element("td")];
  return [text("h6", "Its choice in each order"), tableBox("rotations", "Rotations", heads, rows)];
}

function optionCell(question, place, picked) {
  const { label, text: title } = question.options[place];
  const tick = picked && question.answers && (question.answers.includes(label) ? " ✓" : " ✗");
  return scoreCell(question, place, picked, element("span", { title }, shortLabel(question, label), tick));
}

/** A card of one system's evidence, or null if it gave none. */
async function evidenceCard(shown, system, answer) {
  const { question, state } = shown;
  const seed = system.seeds.length > 1 ? `, seed ${system.seeds[shownRun(system, state)]}` : "";
  const panels = [
    answer.note && text("p.note", answer.note),
    answer.unanswered && text("p.flag", `No answer: ${answer.unanswered}`),
    answer.passages && (await passagesPanel(shown, system, answer)),
    await replyPanel(answer),
    answer.rotations && rotationsPanel(question, answer.rotations),
    answer.neighbours?.length && neighboursPanel(answer.neighbours),
    answer.parts?.length && partsPanel(question, answer.parts),
    wordsPanel("Words dropped", answer.dropped),
    wordsPanel("Words with no vector", answer.unknown),
    answer.other?.map(([key, value]) => [text("h6", key), foldedBox(text("pre", value))]),
  ].flat(Infinity);
  const heading = element("h5", {}, breakable(system.label), seed);
  const written = answer.text && foldedBox(element("p.written", { dir: "auto" }, answer.text));
  return panels.some(Boolean) ? element("section.evidence", {}, heading, written, panels) : null;
}
