// Reads the compressed blocks that browser.py writes.

const layout = JSON.parse(document.getElementById("layout").textContent);
const opened = new Map();

function block(name, revive = (value) => value) {
  if (!opened.has(name)) {
    const binary = atob(document.getElementById(name).textContent);
    const bytes = new Uint8Array(binary.length).map((_, place) => binary.charCodeAt(place));
    const inflated = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
    opened.set(name, new Response(inflated).json().then(revive));
  }
  return opened.get(name);
}

async function item(name, place, size) {
  return (await block(`${name}-${Math.floor(place / size)}`))[place % size];
}

const readAnswers = (exam, place) => item(`answers-${exam}`, place, layout.answers);
const readPassage = (number) => item("passages", number, layout.passages);
const readTerms = () => block("terms", (pairs) => new Map(pairs));
