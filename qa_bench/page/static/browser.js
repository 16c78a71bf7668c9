// The filters and the list of one exam's questions. Only the part of the list in view is drawn.

const ROW_HEIGHT = 84;
const ROWS_DRAWN = 24;

class Browser {
  constructor(root, title, number) {
    this.exam = { ...JSON.parse(root.querySelector("script").textContent), title, number };
    this.exam.places = new Map(this.exam.questions.map(({ id }, place) => [id, place]));
    for (const question of this.exam.questions) question.options ??= [];
    for (const system of this.exam.systems) system.refused = new Set(system.refused);
    this.section = root.closest("section");
    this.form = root.querySelector("form");
    this.note = root.querySelector(".filter-note");
    this.count = root.querySelector(".count");
    this.list = root.querySelector(".list");
    this.view = root.querySelector(".question");
    this.list.style.setProperty("--row", `${ROW_HEIGHT}px`);

    const filters = Object.entries(FILTERS);
    this.form.prepend(...filters.map(([name, filter]) => filterControl(this.exam, name, filter)));
    this.form.oninput = ({ target: { name, value, type } }) =>
      this.changeFilters({ [name]: value }, type === "search" && this.state.has(name));
    root.querySelector(".clear").onclick = () =>
      this.changeFilters(Object.fromEntries(filters.map(([name]) => [name, ""])));
    this.form.onsubmit = (event) => {
      event.preventDefault();
      this.focusList();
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

  /** Whether the question lies below the list, as on a phone. */
  get isStacked() {
    return this.view.offsetLeft === this.list.parentElement.offsetLeft;
  }

  /** The link to a question under the present filters and seeds. Open options are its own. */
  link(place, changes = {}) {
    const q = this.exam.questions[place]?.id;
    const kept = [...this.state].filter(([name]) => place === this.place || !name.startsWith("option."));
    return linkTo(kept, { exam: this.exam.title, section: "", q, ...changes });
  }

  changeFilters(changes, replace = false) {
    const state = new URLSearchParams(linkTo(this.state, changes).slice(1));
    const { places } = applyFilters(this.exam, state);
    navigate(this.link(places.includes(this.place) ? this.place : places[0], changes), { replace });
  }

  step(by) {
    if (!this.found.length) return;
    const focused = this.list.contains(document.activeElement);
    const position = Math.max(0, Math.min(this.found.length - 1, this.found.indexOf(this.place) + by));
    const drawn = navigate(this.link(this.found[position]), { replace: true });
    if (focused) this.focusList();
    return drawn;
  }

  focusList() {
    this.list.querySelector("[aria-current]")?.focus({ preventScroll: true });
  }

  /** Show what the address names. With a `problem`, it is not this exam's, so show only that. */
  draw(state, problem) {
    this.state = state;
    const { places, problems, notes } = problem
      ? { places: [], problems: [problem], notes: [] }
      : applyFilters(this.exam, state);
    const id = problem ? null : state.get("q");
    this.place = id ? this.exam.places.get(id) : places[0];
    if (id && this.place === undefined) problems.push(`There is no question “${id}”.`);
    if (!problems.length && !places.includes(this.place)) {
      problems.push(id ? "This question does not fit these filters." : "No question fits these filters.");
    }
    for (const name in FILTERS) setControl(this.form.elements[name], state.get(name) ?? "");
    this.note.textContent = [...new Set(notes)].filter(Boolean).join(" ");
    if (String(places) !== this.found?.join()) this.resetList(places);
    const top = Math.max(0, this.found.indexOf(this.place)) * ROW_HEIGHT;
    const least = top + ROW_HEIGHT - this.list.clientHeight;
    this.list.scrollTop = Math.min(top, Math.max(this.list.scrollTop, least));
    this.drawList();
    return this.drawQuestion(problems);
  }

  resetList(places) {
    const all = this.exam.questions.length;
    const share = places.length < all ? `${places.length.toLocaleString("en")} of ` : "";
    this.count.textContent = share + counted(all, "question");
    this.list.style.setProperty("--rows", places.length);
    this.list.replaceChildren();
    [this.found, this.rows] = [places, new Map()];
  }

  async drawQuestion(problems) {
    const { exam, place, state } = this;
    this.view.ariaBusy = true;
    const link = (changes) => this.link(place, changes);
    const parts = place !== undefined && [this.stepper(), await questionView(exam, place, state, link)];
    if (state !== this.state) return;
    if (parts) problems.push(...missingChoices(exam, place, state));
    const messages = [...new Set(problems)].map((p) => element("p.problem", { role: "alert" }, p));
    this.view.replaceChildren(element("div", {}, messages, parts));
    this.view.ariaBusy = false;
  }

  /** For a phone, where the list is out of sight while a question is read. */
  stepper() {
    const position = this.found.indexOf(this.place);
    const button = (name, by) => {
      const disabled = this.found[position + by] === undefined;
      return element("button", { key: name, disabled, onclick: () => this.step(by) }, name);
    };
    const where = text("span.quiet", `${position + 1} of ${this.found.length.toLocaleString("en")}`);
    return position >= 0 && element("div.stepper", {}, button("Previous", -1), where, button("Next", 1));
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
      Object.assign(previous.firstChild, {
        href: this.link(place),
        ariaCurrent: place === this.place || null,
        tabIndex: place === current ? 0 : -1,
      });
    }
  }

  listRow(place) {
    const { id, stem } = this.exam.questions[place];
    const icons = scored(this.exam).map((system) => outcomeIcon(this.exam, system, place));
    const onclick = async (event) => {
      if (opensElsewhere(event)) return;
      event.preventDefault();
      await navigate(this.link(place));
      if (this.isStacked || this.view.getBoundingClientRect().top < 0) this.view.scrollIntoView();
    };
    const link = element(
      "a",
      { onclick, key: `q=${id}` },
      element("span.meta", {}, text("span", id), element("span.icons", {}, icons)),
      element("span.excerpt", { dir: "auto" }, stem.slice(0, 300)),
    );
    const position = this.found.indexOf(place);
    const row = element("li", { ariaPosInSet: position + 1, ariaSetSize: this.found.length }, link);
    row.style.top = `${position * ROW_HEIGHT}px`;
    return row;
  }
}
