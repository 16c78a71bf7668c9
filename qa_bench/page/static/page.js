// Draws what the address names; the top bar, the keyboard and the theme.

const exams = [...document.querySelectorAll(".exam")];
const titles = exams.map((exam) => decodeURIComponent(exam.dataset.title));
const defaultExam = exams.findIndex((exam) => !exam.hidden);
const [chooser, menu, notice] = ["exam", "sections", "notice"].map((id) => document.getElementById(id));
const browsers = [];
let browser, scrollTimer;

/** With `scroll`, also go to the place that the address names. */
async function render({ scroll }) {
  clearTimeout(scrollTimer);
  const [state, focused, remembered] = [readAddress(), document.activeElement, history.state];
  const title = state.get("exam") ?? titles[defaultExam];
  const number = titles.includes(title) ? titles.indexOf(title) : defaultExam;
  const exam = exams[number];
  chooser.selectedIndex = number;
  for (const other of exams) other.hidden = other !== exam;
  browser = browsers[number] ??= new Browser(exam.querySelector(".browser"), titles[number], number);

  const sections = [...document.querySelectorAll("#overview, .exam:not([hidden]) > section")];
  const places = [document.body, ...sections];
  const section = places.find(({ dataset }) => dataset.section === state.get("section"));
  drawMenu(sections, state, title);
  const noExam = !titles.includes(title) && `This report has no exam “${title}”.`;
  const noSection = state.get("section") && !section && missing("section", state.get("section"));
  notice.textContent = noExam ? `${noExam} Shown below: ${titles[number]}.` : noSection || "";

  // The question is drawn later, and moves all that lies below it.
  await browser.draw(state, noExam);
  if (browser.state !== state) return;
  fitLayout();
  const target = section ?? impliedPlace(state, exam);
  const isQuestion = browser.section.contains(target);
  if (scroll && remembered && !isQuestion) scrollTo(0, remembered.scrollY);
  else if (scroll && target === exam) revealHeading(exam);
  else if (scroll && target) target.scrollIntoView();
  else if (scroll) scrollTo(0, 0);

  // A control that was drawn again, or hidden with its exam, hands the focus to its successor.
  const key = focused.dataset.key;
  const successor = key && [...exam.querySelectorAll("[data-key]")].find((e) => e.dataset.key === key);
  const isLost = !focused.checkVisibility();
  if (isLost && successor) successor.focus({ preventScroll: true });
  else if (isLost || (scroll && target && focused !== chooser)) {
    (target ?? exam).focus({ preventScroll: true });
    if (isQuestion) browser.focusList();
  }
}

/** Where an address that names no section leads. */
function impliedPlace(state, exam) {
  const isBelowList = browser.view.getBoundingClientRect().top > browser.list.getBoundingClientRect().top;
  const hasProblem = browser.view.querySelector(".problem");
  if ((state.has("q") || hasProblem) && isBelowList) return browser.view;
  if (hasProblem || ["q", ...Object.keys(FILTERS)].some((name) => state.has(name))) return browser.section;
  return state.has("exam") ? exam : null;
}

/** The overview stays in sight, if the exam's heading is. */
function revealHeading(exam) {
  const { top } = exam.getBoundingClientRect();
  if (top < 0 || top > innerHeight - 200) exam.scrollIntoView();
}

function drawMenu(sections, state, exam) {
  const link = (section) => linkTo(state, { exam, section });
  const links = sections.map(({ dataset }) =>
    element(`a.to-${dataset.section}`, { href: link(dataset.section) }, dataset.name),
  );
  menu.replaceChildren(...links);
  document.querySelector(".brand").href = link("top");
}

/** Leave room for the top bar, whose height varies, and mark the tables that hide columns. */
function fitLayout() {
  const room = document.querySelector(".bar").offsetHeight + 14;
  document.documentElement.style.scrollPaddingTop = `${room}px`;
  const boxes = [...document.querySelectorAll(".scroll")];
  const overflows = boxes.map((box) => box.scrollWidth > box.clientWidth + 1);
  boxes.forEach((box, place) => box.classList.toggle("overflows", overflows[place]));
}

chooser.onchange = () => navigate(linkTo("", { exam: titles[chooser.selectedIndex] }), { scroll: true });

document.getElementById("theme").onclick = () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.style.colorScheme = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
};

for (const button of document.querySelectorAll(".copy")) {
  button.hidden = !navigator.clipboard;
  button.onblur = () => (button.textContent = "Copy");
  button.onclick = async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
  };
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  if (!["/", "j", "k"].includes(event.key)) return;
  event.preventDefault();
  browser.section.scrollIntoView();
  if (event.key === "/") browser.form.elements.search.select();
  else browser.step(event.key === "j" ? 1 : -1);
});

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.defaultPrevented || opensElsewhere(event)) return;
  event.preventDefault();
  navigate(link.hash, { scroll: true });
});
addEventListener("scroll", () => {
  clearTimeout(scrollTimer);
  scrollTimer = setTimeout(rememberScroll, 150);
});
addEventListener("resize", fitLayout);
addEventListener("popstate", () => render({ scroll: true }));
// The browser would restore the position before the question is drawn, and so land below it.
history.scrollRestoration = "manual";
render({ scroll: true });
