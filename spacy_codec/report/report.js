// Only one page of rows is ever in the document, so the size of the corpus hardly matters.
const PAGE = 50;
const COLOURS = 10; // As many as pair.css defines.
const $ = (id) => document.getElementById(id);
const { header, rows } = JSON.parse($("rows").textContent);
const decisions = new Decisions(header, rows);
const main = document.querySelector("main");
let listed = []; // The rows that the filters let through.
let position = 0; // The current row's, among those.
let active = 0; // The current row's span that keys and the mouse move.

const current = () => listed[position];
const placesOf = (row) => decisions.of(row)?.places ?? ownPlaces(row);
const units = () => unitsOf(current().target.text, $("letters").checked ? "letters" : "words");
const isAudited = (row) => decisions.of(row)?.audit !== undefined;
const isDone = (row) => ($("audit").checked ? isAudited(row) : Boolean(decisions.of(row)));
const plain = (reason) => reason.replaceAll("_", " ");
const say = (message) => ($("message").textContent = message);

// Drawing

function drawRow(row) {
  const [decided, places] = [decisions.of(row), placesOf(row)];
  const [source, target] = [[], []];
  [...row.spans, ...row.unsought].forEach((span, key) => {
    const [place, group] = [places[key], span.group];
    const lost = span.reason === "filtered" ? "filtered" : "dropped";
    const style = place ? `c${key % COLOURS}` : lost;
    const note = place ? "" : plain(span.reason ?? "removed");
    if (span.source) source.push({ range: span.source, label: span.was, key, style, note, group });
    if (!place && span.reason === "suggested" && !decided) {
      const range = span.offers[0].slice(0, 2);
      target.push({ range, label: span.label, key, style, note: "suggested: N adds it", group });
    }
    if (!place) return;
    const score = span.offers.find((offer) => isSame(offer.slice(0, 2), place))?.[2];
    target.push({ range: place, label: span.label, key, style, note: score?.toFixed(2), group });
  });
  const verdict = decided?.verdict ?? row.review;
  const isWaiting = $("audit").checked && decided && !isAudited(row);
  const state = isWaiting ? `${verdict}: confirm it` : verdict.replace("unreviewed", "");
  const about = `Record ${row.record}\n${row.confidence?.toFixed(2) ?? ""} ${state}`;
  const sides = [drawSide(row.source, source), drawSide(row.target, target)];
  sides[1].dataset.length = length(row.target.text);
  const pair = element("div", `codec-pair ${verdict}`, element("div", "about", about), ...sides);
  const warn = (text) => pair.append(element("div", "flags", text));
  if (row.flags.length) warn(`Doubtful translation: ${row.flags.map(plain).join(", ")}`);
  if (hasOverlap(row, decided)) warn("Two entities overlap. Move or remove one.");
  if (row === current()) {
    pair.ariaCurrent = "true";
    for (const mark of marksOf(pair, active)) mark.classList.add("active");
  }
  return pair;
}

const marksOf = (pair, key) => pair.querySelectorAll(`mark[data-spans~="${key}"]`);
const firstShown = () => position - (position % PAGE);

function draw() {
  const first = firstShown();
  const shown = listed.slice(first, first + PAGE);
  const order = $("audit").checked ? "in random order" : "least confident first";
  main.replaceChildren(...shown.map(drawRow));
  $("status").textContent = shown.length
    ? `${first + 1}–${first + shown.length} of ${listed.length}, ${order}`
    : "No sentence matches";
  $("progress").textContent = `${decisions.size} reviewed`;
  $("previous").disabled = first === 0;
  $("next").disabled = first + PAGE >= listed.length;
  $("unstored").hidden = decisions.isStored;
}

// Draws, with the current row in view below the bar.
function follow() {
  draw();
  document.documentElement.style.scrollPaddingTop = `${$("bar").offsetHeight}px`;
  main.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
}

// Moving among rows

function goTo(index) {
  position = Math.max(0, Math.min(index, listed.length - 1));
  const scores = current()?.spans.map((span) => (span.place ? span.offers[0][2] : -1)) ?? [];
  active = Math.max(0, scores.indexOf(Math.min(...scores)));
}

function list() {
  const label = $("label").selectedIndex ? $("label").value : null;
  const passes = (row) =>
    (label === null || [...row.spans, ...row.unsought].some((span) => span.label === label)) &&
    (!$("dropped").checked || row.dropped) &&
    (!$("flagged").checked || row.flags.length);
  $("filters").disabled = $("audit").checked; // A filtered sample would not be a random one.
  listed = $("audit").checked
    ? rows.filter((row) => "audit" in row).sort((a, b) => a.audit - b.audit)
    : rows.filter(passes);
  goTo(listed.findIndex((row) => !isDone(row)));
}

function reveal(row) {
  if (row === current()) return;
  if (!listed.includes(row)) {
    $("view").reset();
    list();
  }
  goTo(listed.indexOf(row));
}

// Deciding

function decide(places, isRejected = false) {
  const row = current();
  return decision(row, places, isRejected, $("audit").checked || isAudited(row));
}

function judge(isRejected) {
  const decided = decide(placesOf(current()), isRejected);
  if (hasOverlap(current(), decided)) return say("Two entities overlap. Move or remove one.");
  decisions.change([[current(), decided]]);
  if (position === listed.length - 1) say("That was the last sentence. Save the corrections.");
  goTo(position + 1);
}

// `move` takes the active span's place and the span. Back where it began, a row is unjudged again.
function edit(move) {
  const [row, old] = [current(), placesOf(current())];
  if (!row.spans.length) return say("This sentence has no span to move.");
  const places = old.with(active, move(old[active], row.spans[active]));
  if (isSame(places, old)) return;
  decisions.change([[row, isSame(places, ownPlaces(row)) ? undefined : decide(places)]]);
}

function nextOffer(place, { offers }) {
  const ranges = offers.map((offer) => offer.slice(0, 2));
  const next = ranges[(ranges.findIndex((range) => isSame(range, place)) + 1) % ranges.length];
  if (!next || isSame(next, place)) say("No other place is on offer. Use the arrows or the mouse.");
  return next ?? place;
}

// A span that has no place starts on the first word that no other span has.
function nudge(side, isRightward) {
  const isOnward = isRightward === (current().target.direction === "ltr");
  const isFree = (unit) => !placesOf(current()).some((taken) => taken && snapped(taken, [unit]));
  edit((place) =>
    place ? nudged(place, side, isOnward, units()) : (units().find(isFree) ?? units()[0] ?? null),
  );
}

function save() {
  const faulty = rows.find((row) => hasOverlap(row, decisions.of(row)));
  if (faulty) {
    reveal(faulty);
    return say(`Not saved: two entities overlap in record ${faulty.record}. Move or remove one.`);
  }
  const href = URL.createObjectURL(new Blob([decisions.toText()], { type: "application/json" }));
  const download = `${header.title}.corrections.json`;
  Object.assign(document.createElement("a"), { href, download }).click();
  say(`Saved. Apply it with: spacy-codec correct ${header.title} ${download} OUTPUT`);
}

async function load() {
  const notes = [];
  for (const file of $("files").files) {
    try {
      const records = decisions.merge(await file.text()).map((row) => row.record);
      const overruled = ` It overruled decisions in the records ${records.join(", ")}. Z undoes that.`;
      notes.push(`Loaded ${file.name}.${records.length ? overruled : ""}`);
    } catch (error) {
      const reason = error instanceof SyntaxError ? "It is not whole JSON." : error.message;
      notes.push(`${file.name} was not loaded. ${reason}`);
    }
  }
  $("files").value = "";
  say(notes.join(" "));
  draw();
}

// Keys and buttons

const ON_A_ROW = {
  accept: () => judge(false),
  reject: () => judge(true),
  offer: () => edit(nextOffer),
  remove: () => edit(() => null),
  clear: () => decisions.change([[current(), undefined]]),
  span: () => (active = (active + 1) % (current().spans.length || 1)),
  endLeft: () => nudge(1, false),
  endRight: () => nudge(1, true),
  startLeft: () => nudge(0, false),
  startRight: () => nudge(0, true),
};
const ANYWHERE = {
  up: () => goTo(position - 1),
  down: () => goTo(position + 1),
  previous: () => goTo(firstShown() - PAGE),
  next: () => goTo(firstShown() + PAGE),
  undo: () => reveal(decisions.undo() ?? current()),
  letters: () => $("letters").click(),
  load: () => $("files").click(),
  save,
};
const KEYS = {
  a: "accept", x: "reject", n: "offer", s: "span", c: "clear", l: "letters",
  z: "undo", "Ctrl+z": "undo", "Ctrl+s": "save", "Ctrl+o": "load",
  Delete: "remove", Backspace: "remove",
  ArrowUp: "up", k: "up", ArrowDown: "down", j: "down", PageUp: "previous", PageDown: "next",
  ArrowLeft: "endLeft", ArrowRight: "endRight",
  "Shift+ArrowLeft": "startLeft", "Shift+ArrowRight": "startRight",
};

function act(name) {
  say("");
  if (name in ANYWHERE) ANYWHERE[name]();
  else if (current()) ON_A_ROW[name]();
  follow();
}

// On an Amharic or Thai keyboard, a letter goes by its position.
function keyOf({ key, code, ctrlKey, metaKey, shiftKey }) {
  const isLatin = /^[a-z]$/i.test(key);
  const letter = isLatin ? key : /^Key(.)$/.exec(code)?.[1];
  const name = letter?.toLowerCase() ?? (shiftKey ? `Shift+${key}` : key);
  return ctrlKey || metaKey ? `Ctrl+${name}` : name;
}

addEventListener("keydown", (event) => {
  const name = KEYS[keyOf(event)];
  const isChoosing = event.target === $("label") && event.key.startsWith("Arrow");
  if (!name || event.altKey || isChoosing) return;
  event.preventDefault();
  if (event.repeat && ["accept", "reject"].includes(name)) return; // Nobody reads that fast.
  main.focus({ preventScroll: true });
  act(name);
});
$("bar").addEventListener("click", ({ target }) => {
  const name = target.closest("button")?.id;
  if (name) act(name);
});
$("view").addEventListener("change", () => {
  list();
  follow();
});
$("files").addEventListener("change", load);
addEventListener("beforeunload", (event) => {
  if (!decisions.isStored && decisions.size) event.preventDefault();
});

// The mouse

// The range of the translation that was dragged over or clicked in, if any.
function pointedRange(side, isExtending) {
  const { anchorNode, anchorOffset, focusNode, focusOffset } = getSelection();
  if (!side.contains(isExtending ? focusNode : anchorNode)) return null;
  const focus = offsetIn(side, focusNode, focusOffset);
  const anchor = isExtending ? focus : offsetIn(side, anchorNode, anchorOffset);
  return [Math.min(anchor, focus), Math.max(anchor, focus)];
}

function withNearerEdge(place, word) {
  const side = Number(word[0] + word[1] > place[0] + place[1]);
  return place.with(side, word[side]);
}

main.addEventListener("click", ({ target, shiftKey }) => {
  const pair = target.closest(".codec-pair");
  if (!pair) return;
  const [, source, translation] = pair.children;
  if (source.contains(getSelection().anchorNode) && !shiftKey && !getSelection().isCollapsed) {
    return; // The source's text is being selected, perhaps to look it up.
  }
  const range = pair.ariaCurrent && pointedRange(translation, shiftKey);
  const word = range && units().findLast(([start]) => start <= range[0]);
  const key = parseInt(target.closest("[data-spans]")?.dataset.spans);
  if (!pair.ariaCurrent) goTo(firstShown() + [...main.children].indexOf(pair));
  say("");
  if (range && range[0] < range[1]) edit((place) => snapped(range, units()) ?? place);
  else if (word && shiftKey) edit((place) => (place ? withNearerEdge(place, word) : word));
  else if (key < current().spans.length) active = key;
  else if (word && placesOf(current())[active] === null) edit(() => word);
  draw();
});

// Pointing at a span outlines it on both sides.
main.addEventListener("mouseover", ({ target }) => {
  for (const mark of main.querySelectorAll(".linked")) mark.classList.remove("linked");
  const key = target.closest("[data-spans]")?.dataset.spans.split(" ")[0];
  if (key === undefined) return;
  for (const mark of marksOf(target.closest(".codec-pair"), key)) mark.classList.add("linked");
});

list();
draw();
