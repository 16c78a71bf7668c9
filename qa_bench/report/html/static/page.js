// Which exam is in view, links, the keyboard and the theme.

const exams = [...document.querySelectorAll(".exam")];
const titles = exams.map((exam) => decodeURIComponent(exam.dataset.title));
const chooser = document.getElementById("exam");
const browsers = [];

function showExam(number) {
  chooser.selectedIndex = number;
  exams.forEach((exam, other) => (exam.hidden = other !== number));
  const sections = document.querySelectorAll("#overview, .exam:not([hidden]) > section");
  const links = [...sections].map((s) => element("a", { href: `#${s.id}` }, s.dataset.name));
  document.getElementById("sections").replaceChildren(...links);
  if (!browsers[number]) {
    browsers[number] = new Browser(exams[number].querySelector(".browser"), titles[number], number);
    browsers[number].open(new URLSearchParams());
  }
  return browsers[number];
}

function revealHeading() {
  const heading = exams[chooser.selectedIndex].querySelector("header");
  if (heading.getBoundingClientRect().top > innerHeight - 200) heading.scrollIntoView();
}

/** A link names a section by its id, or questions as in `#exam=starter+dev&q=biology-1`. */
function followLink() {
  const link = new URLSearchParams(location.hash.slice(1));
  const section = document.getElementById(location.hash.slice(1));
  const named = section ? exams.indexOf(section.closest(".exam")) : titles.indexOf(link.get("exam"));
  const browser = showExam(named < 0 ? chooser.selectedIndex : named);
  if (section) return section.scrollIntoView();
  if (link.has("exam") && named < 0) {
    browser.show(undefined, `This report has no exam “${link.get("exam")}”.`);
  } else if (["q", ...FILTERS].some((name) => link.has(name))) {
    browser.open(link);
  } else {
    if (named >= 0) revealHeading();
    return;
  }
  browser.form.closest("section").scrollIntoView();
  browser.focusList();
}

chooser.onchange = () => {
  showExam(chooser.selectedIndex);
  history.replaceState(null, "", `#${new URLSearchParams({ exam: titles[chooser.selectedIndex] })}`);
  revealHeading();
};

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
  const browser = browsers[chooser.selectedIndex];
  browser.form.closest("section").scrollIntoView();
  if (event.key === "/") browser.form.elements.search.select();
  else browser.step(event.key === "j" ? 1 : -1);
});

// A second click on one link changes no address, but should still lead there.
addEventListener("click", (event) => {
  if (!event.defaultPrevented && event.target.closest("a")?.href === location.href) followLink();
});
addEventListener("hashchange", followLink);
followLink();
