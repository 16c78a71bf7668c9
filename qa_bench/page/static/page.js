// Draws what the address names; the top bar, the keyboard and the theme.

const exams = [...document.querySelectorAll(".exam")];
const titles = exams.map((exam) => decodeURIComponent(exam.dataset.title));
const defaultExam = exams.findIndex((exam) => !exam.hidden);
const [chooser, menu, notice, overview] = ["exam", "sections", "notice", "overview"].map((id) =>
  document.getElementById(id),
);
const browsers = [];
let browser, scrollTimer;

const shownExam = () => exams.find((exam) => !exam.hidden);
const sectionsOf = (exam) => [...exam.querySelectorAll(":scope > section")];

/** With `scroll`, also go to the place that the address names; with `back`, to the one left. */
async function render({ scroll, back = false }) {
  clearTimeout(scrollTimer);
  const [state, focused, remembered] = [readAddress(), document.activeElement, history.state];
  const title = state.get("exam") ?? titles[defaultExam];
  const number = titles.includes(title) ? titles.indexOf(title) : defaultExam;
  const exam = exams[number];
  chooser.selectedIndex = number;
  for (const other of exams) other.hidden = other !== exam;
  // The overview is of all exams, but must not push this one's result off the first screen.
  if (overview && !exam.contains(overview)) sectionsOf(exam)[0].after(overview);
  browser = browsers[number] ??= new Browser(exam.querySelector(".browser"), titles[number], number);

  const section = [document.body, ...sectionsOf(exam)].find(({ dataset }) => dataset.section === state.get("section"));
  drawMenu(sectionsOf(exam), state, title);
  const noExam = !titles.includes(title) && `This report has no exam “${title}”.`;
  const noSection = state.get("section") && !section && missing("section", state.get("section"));
  notice.textContent = noExam ? `${noExam} Shown below: ${titles[number]}.` : noSection || "";

  // The question is drawn later, and moves all that lies below it.
  await browser.draw(state, noExam);
  if (browser.state !== state) return;
  fitLayout();
  const target = section ?? impliedPlace(state, exam);
  const isQuestion = browser.section.contains(target);
  if (remembered && (back || (scroll && !isQuestion))) scrollTo(0, remembered.scrollY);
  else if (scroll && target === exam) revealHeading(exam);
  else if (scroll && target) target.scrollIntoView();
  else if (scroll) scrollTo(0, 0);

  // A control that was left, drawn again, or hidden with its exam, hands the focus to its like.
  const isLost = !focused.checkVisibility();
  const key = (back && remembered?.focus) || (isLost && focused.dataset.key);
  const keyed = key ? [...document.querySelectorAll("[data-key]")] : [];
  const successor = keyed.find((control) => control.dataset.key === key && control.checkVisibility());
  if (successor && !successor.disabled) successor.focus({ preventScroll: true });
  else if (isLost || (scroll && target && focused !== chooser)) {
    (target ?? exam).focus({ preventScroll: true });
    if (isQuestion) browser.focusList();
  }
}

/** Where an address that names no section leads. */
function impliedPlace(state, exam) {
  const hasProblem = browser.view.querySelector(".problem");
  if ((state.has("q") || hasProblem) && browser.isStacked) return browser.view;
  if (hasProblem || asksForQuestions(state)) return browser.section;
  return state.has("exam") ? exam : null;
}

function revealHeading(exam) {
  const { top } = exam.getBoundingClientRect();
  if (top < 0 || top > innerHeight - 200) exam.scrollIntoView();
}

function drawMenu(sections, state, exam) {
  const link = (section) => linkTo(state, { exam, section });
  const links = sections.map(({ dataset }) =>
    element(`a.to-${dataset.section}`, { href: link(dataset.section), key: `to-${dataset.section}` }, dataset.name),
  );
  menu.replaceChildren(...links);
  document.querySelector(".brand").href = link("top");
}

/** Leave room for the top bar, whose height varies, and mark the boxes that hide something. */
function fitLayout() {
  const room = document.querySelector(".bar").offsetHeight + 14;
  document.documentElement.style.scrollPaddingTop = `${room}px`;
  // All are measured before any is changed, so that the page is laid out once.
  const mark = (selector, hides) => {
    const boxes = [...shownExam().querySelectorAll(selector)];
    boxes.map(hides).forEach((does, place) => boxes[place].classList.toggle("overflows", does));
  };
  mark(".fold:not(.open)", ({ firstChild: box }) => box.scrollHeight > box.clientHeight + 1);
  mark(".scroll", (box) => box.scrollWidth > box.clientWidth + 1);
  shownExam().querySelectorAll(".scatter > svg").forEach(spreadBadges);
}

/** Put each point's number at the nearest free place, on a line from the point. */
function spreadBadges(plot) {
  const { width, height } = plot.getBoundingClientRect();
  const points = [...plot.querySelectorAll(".point")].map((point) => {
    const { cx, cy } = point.querySelector(".dot");
    return [(cx.baseVal.valueInSpecifiedUnits * width) / 100, (cy.baseVal.valueInSpecifiedUnits * height) / 100];
  });
  const placed = [];
  const isClear = (x, y, others, gap) => others.every(([a, b]) => Math.hypot(x - a, y - b) >= gap);
  const isFree = (x, y) => x > 0 && x < width && y > -8 && isClear(x, y, placed, 21) && isClear(x, y, points, 15);
  plot.querySelectorAll(".badge").forEach((badge, place) => {
    const [x, y] = points[place];
    let [dx, dy] = [0, 0];
    for (let step = 0; step < 2000 && !isFree(x + dx, y + dy); step++) {
      [dx, dy] = [Math.cos, Math.sin].map((part) => (18 + step / 2) * part(-0.8 - step));
    }
    placed.push([x + dx, y + dy]);
    badge.setAttribute("transform", `translate(${dx} ${dy})`);
    badge.previousElementSibling.setAttribute("d", `M0 0 L${dx} ${dy}`);
  });
}

chooser.onchange = () => navigate(linkTo("", { exam: titles[chooser.selectedIndex] }), { scroll: true });

document.getElementById("theme").onclick = () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.style.colorScheme = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
};

/** A page that is served over plain HTTP has no clipboard, so there the text is shown. */
function copies(button, content) {
  const name = button.textContent;
  button.onblur = () => (button.textContent = name);
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(content());
      button.textContent = "Copied";
    } catch {
      prompt(name, content());
    }
  };
}

for (const button of document.querySelectorAll(".copy")) copies(button, () => button.previousElementSibling.textContent);
copies(document.getElementById("copy-link"), () => new URL(linkToView(), location).href);

document.querySelectorAll("main a, .scroll, #exam").forEach((control, number) => (control.dataset.key ??= number));
for (const name of document.querySelectorAll("th, th > a, .name, .scatter li")) {
  if (name.firstChild instanceof Text) name.firstChild.replaceWith(...breakable(name.firstChild.data).flat());
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  if (!["/", "j", "k"].includes(event.key)) return;
  event.preventDefault();
  (browser.isStacked && event.key !== "/" ? browser.view : browser.section).scrollIntoView();
  if (event.key !== "/") return browser.step(event.key === "j" ? 1 : -1);
  browser.form.elements.search.focus();
  browser.form.elements.search.select();
});

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.defaultPrevented || opensElsewhere(event)) return;
  event.preventDefault();
  link.focus({ preventScroll: true }); // Safari gives a link no focus for a click
  navigate(link.hash, { scroll: true });
});
addEventListener("scroll", () => {
  clearTimeout(scrollTimer);
  scrollTimer = setTimeout(rememberPlace, 150);
});
addEventListener("resize", fitLayout);
addEventListener("popstate", () => render({ scroll: true, back: true }));
// The browser would restore the position before the question is drawn, and so land below it.
history.scrollRestoration = "manual";
render({ scroll: true });
