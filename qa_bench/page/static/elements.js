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

function scrollBox(name, table) {
  return element("div.scroll", { tabIndex: 0, role: "region", ariaLabel: name }, table);
}
