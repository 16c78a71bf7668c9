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
    rememberScroll();
    history.pushState(null, "", link);
  }
  return render({ scroll });
}

const rememberScroll = () => history.replaceState({ scrollY }, "");
