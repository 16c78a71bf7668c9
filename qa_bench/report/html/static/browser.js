// The filters and the list of one exam's questions. Only the part of the list in view is drawn.

const FILTERS = ["search", "slice", "right", "wrong", "outcome"];
const ROW_HEIGHT = 84;
const ROWS_DRAWN = 24;
const OUTCOMES = new Map([
  ["Systems differ", (values) => values.some((value) => value !== values[0])],
  ["All right", (values) => values.every((value) => value === 1)],
  ["None right", (values) => values.every((value) => value === 0)],
]);

const folded = (words) => words.normalize("NFKC").toLowerCase();

class Browser {
  constructor(root, title, number) {
    this.exam = { ...JSON.parse(root.querySelector("script").textContent), title, number };
    for (const system of this.exam.systems) system.run = 0;
    this.slices = new Map(this.exam.slices.map(([field, name, at]) => [`${field}: ${name}`, at]));
    this.form = root.querySelector("form");
    this.count = root.querySelector(".count");
    this.list = root.querySelector(".list");
    this.view = root.querySelector(".question");
    this.list.style.setProperty("--row", `${ROW_HEIGHT}px`);

    const labels = this.exam.systems.map(({ label }) => [label, label]);
    const slices = [...this.slices].map(([name, at]) => [`${name} (${at.length})`, name]);
    this.offer("slice", "All questions", slices);
    this.offer("right", "Any system", labels);
    this.offer("wrong", "Any system", labels);
    this.offer("outcome", "Any", [...OUTCOMES.keys()].map((name) => [name, name]));

    const refilter = () => {
      this.filter();
      this.choose(this.found.includes(this.place) ? this.place : this.found[0]);
    };
    this.form.oninput = refilter;
    this.form.onsubmit = (event) => {
      event.preventDefault();
      this.focusList();
    };
    root.querySelector(".clear").onclick = () => {
      this.form.reset();
      refilter();
    };
    this.list.onscroll = () => this.drawList();
    this.list.onkeydown = (event) => {
      const all = this.found.length;
      const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: 8, PageUp: -8, End: all, Home: -all };
      if (!steps[event.key]) return;
      event.preventDefault();
      this.step(steps[event.key]);
    };
  }

  offer(name, any, choices) {
    const options = [[any, ""], ...choices].map(([label, value]) => new Option(label, value));
    this.form.elements[name].replaceChildren(...options);
  }

  /** Show what a link names. */
  open(link) {
    for (const name of FILTERS) {
      const field = this.form.elements[name];
      field.value = link.get(name) ?? "";
      if (field.selectedIndex < 0) field.value = "";
    }
    this.filter();
    const named = this.exam.questions.findIndex(({ id }) => id === link.get("q"));
    if (link.has("q") && named < 0) this.show(undefined, `There is no question “${link.get("q")}”.`);
    else this.show(named < 0 ? this.found[0] : named);
  }

  link(place) {
    const link = new URLSearchParams({ exam: this.exam.title });
    if (place !== undefined) link.set("q", this.exam.questions[place].id);
    for (const [name, value] of new FormData(this.form)) if (value) link.set(name, value);
    return `#${link}`;
  }

  filter() {
    const { questions, systems } = this.exam;
    const asked = Object.fromEntries(new FormData(this.form));
    const words = folded(asked.search).split(/\s+/).filter(Boolean);
    const valuesOf = (label) => systems.find((system) => system.label === label)?.values;
    const [right, wrong] = [valuesOf(asked.right), valuesOf(asked.wrong)];
    const outcome = systems[0].values && OUTCOMES.get(asked.outcome);
    const searched = (question) => {
      const { id, stem, options, metadata } = question;
      const all = () => [id, stem, ...options.map((o) => o.text), ...Object.values(metadata)];
      return (question.searched ??= folded(all().join("\n")));
    };
    // Ties and seeds give part marks, so "right" is "better than": the head-to-head's wins.
    this.found = (this.slices.get(asked.slice) ?? [...questions.keys()]).filter(
      (place) =>
        (right?.[place] ?? 1) > (wrong?.[place] ?? 0) &&
        (!outcome || outcome(systems.map(({ values }) => values[place]))) &&
        words.every((word) => searched(questions[place]).includes(word)),
    );
    const some = this.found.length < questions.length;
    const share = some ? `${this.found.length.toLocaleString("en")} of ` : "";
    this.count.textContent = share + counted(questions.length, "question");
    this.list.style.setProperty("--rows", this.found.length);
    this.rows = new Map();
    this.list.replaceChildren();
  }

  choose(place) {
    this.show(place);
    history.replaceState(null, "", this.link(place));
  }

  step(by) {
    if (!this.found.length) return;
    const focused = this.list.contains(document.activeElement);
    const position = this.found.indexOf(this.place) + by;
    this.choose(this.found[Math.max(0, Math.min(this.found.length - 1, position))]);
    if (focused) this.focusList();
  }

  focusList() {
    this.list.querySelector("[aria-current]")?.focus({ preventScroll: true });
  }

  show(place, absence = "No question fits these filters.") {
    this.place = place;
    const top = Math.max(0, this.found.indexOf(place)) * ROW_HEIGHT;
    const least = top + ROW_HEIGHT - this.list.clientHeight;
    this.list.scrollTop = Math.min(top, Math.max(this.list.scrollTop, least));
    this.drawList();
    this.drawQuestion(absence);
  }

  async drawQuestion(absence) {
    const turn = (this.turn = Symbol());
    this.view.ariaBusy = true;
    const parts =
      this.place === undefined
        ? text("p.absent", absence)
        : await questionView(this.exam, this.place, () => this.drawQuestion());
    if (turn === this.turn) {
      this.view.replaceChildren(element("div", {}, parts));
      this.view.ariaBusy = false;
    }
    return this.view;
  }

  /** Rows that stay in view are kept, and so is the chosen one, which may have the focus. */
  drawList() {
    const first = Math.max(0, Math.floor(this.list.scrollTop / ROW_HEIGHT) - 4);
    const wanted = new Set(this.found.slice(first, first + ROWS_DRAWN));
    const current = this.found.includes(this.place) ? this.place : this.found[0];
    if (current !== undefined) wanted.add(current);
    for (const [place, row] of this.rows) {
      if (wanted.has(place)) continue;
      this.rows.delete(place);
      row.remove();
    }
    let previous = null;
    for (const place of [...wanted].sort((a, b) => a - b)) {
      if (!this.rows.has(place)) {
        this.rows.set(place, this.listRow(place));
        if (previous) previous.after(this.rows.get(place));
        else this.list.prepend(this.rows.get(place));
      }
      previous = this.rows.get(place);
      const ariaCurrent = place === this.place || null;
      Object.assign(previous.firstChild, { ariaCurrent, tabIndex: place === current ? 0 : -1 });
    }
  }

  listRow(place) {
    const { id, stem } = this.exam.questions[place];
    const marks = this.exam.systems.map((s) => s.values && verdictMark(s.values[place], s.label));
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.choose(place);
      if (this.view.getBoundingClientRect().top < 0) this.view.scrollIntoView();
    };
    const link = element(
      "a",
      { href: this.link(place), onclick },
      element("span.meta", {}, text("span", id), element("span.verdicts", {}, marks)),
      element("span.excerpt", { dir: "auto" }, stem.slice(0, 300)),
    );
    const position = this.found.indexOf(place);
    const row = element("li", { ariaPosInSet: position + 1, ariaSetSize: this.found.length }, link);
    row.style.top = `${position * ROW_HEIGHT}px`;
    return row;
  }
}
