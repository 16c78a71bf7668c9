// The scripts are joined into one module, in the order that page.html lists them.

/**
 * An element such as "td.number". Strings become text nodes, so that users' text stays text.
 * One with a `key` keeps the focus when it is drawn again.
 */
function element(kind, { key, ...properties } = {}, ...children) {
  const [tag, ...classes] = kind.split(".").filter(Boolean);
  const made = Object.assign(document.createElement(tag), properties);
  if (key) made.dataset.key = key;
  if (classes.length) made.classList.add(...classes);
  for (const child of children.flat(Infinity)) if (child) made.append(child);
  return made;
}

const text = (kind, content) => element(kind, { textContent: content });
/** A name that may break after its punctuation, and so need not break inside a word. */
const breakable = (name) => name.split(/(?<=[/=_,:])/).map((piece) => [piece, element("wbr")]);
const opensElsewhere = (click) => click.ctrlKey || click.metaKey || click.shiftKey;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Rounded as the tables are: a half goes to the even digit. */
function fixed(value, digits) {
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return new Intl.NumberFormat("en", { ...options, roundingMode: "halfEven" }).format(value.toFixed(10));
}

const percent = (share) => `${fixed(100 * share, 0)}%`;

/** One way to write a row of scores, with enough digits to tell the best from the rest. */
function scoreWriter(scores) {
  if (scores.every((score) => Number.isInteger(score) && Math.abs(score) < 1e9)) return String;
  const [best, next] = [...new Set(scores)].sort((a, b) => b - a);
  const size = Math.max(...scores.map(Math.abs));
  const write = (score, digits) =>
    size < 0.01 || size >= 1e6 ? score.toExponential(digits) : score.toFixed(digits);
  let digits = size >= 10 || size < 0.01 ? 2 : 3;
  while (digits < 12 && next !== undefined && write(best, digits) === write(next, digits)) digits++;
  return (score) => write(score, digits);
}

/** Labels that all repeat the question's id, as Q1_R4 does, are shown without it. */
function shortLabel({ id, options }, label) {
  const repeats = (other) => other.label.startsWith(`${id}_`) && other.label !== `${id}_`;
  return options.every(repeats) ? label.slice(id.length + 1) : label;
}

function tableBox(kind, name, heads, rows) {
  const head = element("thead", {}, element("tr", {}, heads));
  const table = element(`table.${kind}`, {}, head, element("tbody", {}, rows));
  return element("div.scroll", { tabIndex: 0, role: "region", ariaLabel: name, key: name }, table);
}

/** A box that shows only its opening until it is asked for all. `fitLayout` marks the long ones. */
function foldedBox(box) {
  const button = element("button", { type: "button", ariaExpanded: false }, "Show all");
  const fold = element("div.fold", {}, box, button);
  button.onclick = () => {
    const open = (button.ariaExpanded = fold.classList.toggle("open"));
    button.textContent = open ? "Show less" : "Show all";
    if (!open) button.scrollIntoView({ block: "nearest" });
  };
  return fold;
}
