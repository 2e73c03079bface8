// Ranges of a text, and how they are drawn. Offsets count code points, as they do in Python.
const SEGMENTERS = {
  words: new Intl.Segmenter(undefined, { granularity: "word" }),
  letters: new Intl.Segmenter(undefined, { granularity: "grapheme" }),
};
const length = (text) => [...text].length;
const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

// The ranges of its words or letters. White space is in none, and a letter keeps its marks.
function unitsOf(text, kind) {
  let at = 0;
  return [...SEGMENTERS[kind].segment(text)].flatMap(({ segment }) => {
    const unit = [at, (at += length(segment))];
    return /^[\s\x1c-\x1f\x85]+$/.test(segment) ? [] : [unit];
  });
}

// The whole units that a range touches, or null.
function snapped([start, end], units) {
  const touched = units.filter(([a, b]) => a < end && start < b);
  return touched.length ? [touched[0][0], touched.at(-1)[1]] : null;
}

// A range with its start (side 0) or end (1) moved a unit on or back, if anything is left of it.
function nudged(range, side, isOnward, units) {
  const edges = units.map((unit) => unit[side]);
  const edge = isOnward
    ? edges.find((at) => at > range[side])
    : edges.findLast((at) => at < range[side]);
  const moved = range.with(side, edge);
  return moved[0] < moved[1] ? moved : range;
}

function element(name, className, ...children) {
  const made = Object.assign(document.createElement(name), { className });
  made.append(...children);
  return made;
}

// Marks may overlap, so the text is cut at every edge. A label stands where its mark ends.
function drawSide({ text, direction }, marks) {
  const letters = [...text];
  const edges = [...new Set([0, letters.length, ...marks.flatMap((mark) => mark.range)])];
  const size = ({ range }) => range[1] - range[0];
  edges.sort((a, b) => a - b);
  marks.sort((a, b) => size(a) - size(b));
  const pieces = edges.slice(1).map((end, n) => {
    const words = letters.slice(edges[n], end).join("");
    const over = marks.filter(({ range }) => range[0] <= edges[n] && end <= range[1]);
    if (!over.length) return words;
    const tags = over.filter(({ range }) => range[1] === end).map(drawTag);
    const piece = element("mark", over[0].style, words, ...tags);
    piece.classList.toggle("nested", over.length > 1);
    piece.dataset.spans = over.map((mark) => mark.key).join(" ");
    return piece;
  });
  return Object.assign(element("div", "entities", ...pieces), { dir: direction });
}

function drawTag({ style, label, note, group, key }) {
  const tag = element("b", style, element("bdi", "", label), note ? element("i", "", note) : "");
  tag.dataset.spans = key;
  return Object.assign(tag, { title: group });
}

// The offset in a drawn text of a point in the document.
function offsetIn(side, node, offset) {
  const before = new Range();
  before.setStart(side, 0);
  before.setEnd(node, offset);
  const copy = before.cloneContents();
  for (const tag of copy.querySelectorAll("b")) tag.remove();
  return Math.min(length(copy.textContent), Number(side.dataset.length));
}
