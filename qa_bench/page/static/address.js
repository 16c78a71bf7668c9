// The address is the one source of the view's state. Controls change it, and page.js draws it.
//
//   exam, section        the exam's title; the section to show, if not the questions
//   q                    the open question's id
//   seed.S, option.S     the seed, and the option whose passages are open, for the system S
//   any filter's name    see filters.js

function readAddress() {
  const fragment = location.hash.slice(1);
  // A section's own id, such as `#audit-0`, is short for its exam and its name.
  const section = fragment && document.getElementById(fragment);
  if (!section?.dataset?.section) return new URLSearchParams(fragment);
  const state = new URLSearchParams({ section: section.dataset.section });
  const exam = section.closest(".exam");
  if (exam) state.set("exam", decodeURIComponent(exam.dataset.title));
  return state;
}

/** The link to `state` with some changes. An empty value removes its name. */
function linkTo(state, changes) {
  const changed = new URLSearchParams(state);
  for (const [name, value] of Object.entries(changes)) {
    if (value) changed.set(name, value);
    else changed.delete(name);
  }
  return `#${changed}`;
}

/** `replace` is for steps too small for Back to undo one by one, such as a typed letter. */
function navigate(link, { replace = false, scroll = false } = {}) {
  if (replace || link === location.hash) history.replaceState(null, "", link);
  else {
    rememberPlace();
    history.pushState(null, "", link);
  }
  return render({ scroll });
}

/** What Back returns to. The address follows the reader too, so a copy of it opens here. */
function rememberPlace() {
  const place = { scrollY, focus: document.activeElement.dataset.key };
  history.replaceState(place, "", linkToView());
}

/** The present address, with the section that the reader has scrolled to. */
function linkToView() {
  const [state, exam] = [readAddress(), shownExam()];
  const sections = sectionsOf(exam);
  const named = [document.body, ...sections].find(({ dataset }) => dataset.section === state.get("section"));
  const top = (section) => section.getBoundingClientRect().top;
  const reached = sections.findLast((section) => top(section) < 0.4 * innerHeight);
  // The last sections cannot be scrolled up as far as the others.
  const atEnd = scrollY + innerHeight >= document.documentElement.scrollHeight - 1;
  const section = atEnd && named && top(named) > 0 ? named : reached;
  const isImplied = !state.has("section") && (asksForQuestions(state) ? section === browser.section : !section);
  if (isImplied) return location.hash || location.href;
  return linkTo(state, { exam: state.get("exam") ?? browser.exam.title, section: section?.dataset.section ?? "top" });
}

const asksForQuestions = (state) => ["q", ...Object.keys(FILTERS)].some((name) => state.has(name));
