// The scripts are joined into one module, in the order that page.html lists them.

/** An element such as "td.number". Strings become text nodes, so that users' text stays text. */
function element(kind, properties = {}, ...children) {
  const [tag, ...classes] = kind.split(".").filter(Boolean);
  const made = Object.assign(document.createElement(tag), properties);
  if (classes.length) made.classList.add(...classes);
  for (const child of children.flat(Infinity)) if (child) made.append(child);
  return made;
}

const text = (kind, content) => element(kind, { textContent: content });
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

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

function scroller(name, table) {
  return element("div.scroll", { tabIndex: 0, role: "region", ariaLabel: name }, table);
}
