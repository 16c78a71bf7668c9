// Reads the compressed blocks that packing.py writes.

const layout = JSON.parse(document.getElementById("layout").textContent);
const opened = new Map();

function block(name, read = (content) => content.json()) {
  if (!opened.has(name)) {
    const binary = atob(document.getElementById(name).textContent);
    const bytes = new Uint8Array(binary.length);
    for (let place = 0; place < bytes.length; place++) bytes[place] = binary.charCodeAt(place);
    const inflated = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
    opened.set(name, read(new Response(inflated)));
  }
  return opened.get(name);
}

async function item(name, place, read) {
  return (await block(`${name}-${Math.floor(place / layout.size)}`, read))[place % layout.size];
}

/** Each text's words, from the four planes of their numbers' bytes. */
async function numberedTexts(content) {
  const [words, buffer] = await Promise.all([block("words"), content.arrayBuffer()]);
  const [bytes, size] = [new Uint8Array(buffer), buffer.byteLength / 4];
  const texts = [[]];
  for (let place = 0; place < size; place++) {
    let number = 0;
    for (let plane = 3; plane >= 0; plane--) number = 256 * number + bytes[plane * size + place];
    if (number) texts.at(-1).push(words[number - 1]);
    else texts.push([]);
  }
  return texts;
}

async function readPassage(number) {
  const parts = [item("sources", number), item("passages", number, numberedTexts)];
  const [[id, source], words] = await Promise.all(parts);
  return [id, source, words.join(" ")];
}

const readAnswers = (exam, place) => item(`answers-${exam}`, place);
const readTerms = (analyzer) =>
  block(`terms-${analyzer}`, async (content) => new Map(await content.json()));
