// Only one page of rows is ever in the document, so the size of the corpus hardly matters.
const PAGE = 50;
const $ = (id) => document.getElementById(id);
const rows = JSON.parse($("rows").textContent);
const main = document.querySelector("main");
let matching = rows;
let first = 0;

function div(className, textContent = "") {
  return Object.assign(document.createElement("div"), { className, textContent });
}

function drawRow(row) {
  const pair = div("codec-pair");
  pair.append(div("about", `Record ${row.record}\n${row.confidence?.toFixed(2) ?? ""}`));
  pair.insertAdjacentHTML("beforeend", row.sides.join("")); // Escaped when the page was written.
  if (row.flags.length) pair.append(div("flags", `Doubtful translation: ${row.flags.join(", ")}`));
  return pair;
}

function turnTo(index) {
  first = index;
  const shown = matching.slice(first, first + PAGE);
  main.replaceChildren(...shown.map(drawRow));
  $("status").textContent = shown.length
    ? `${first + 1}–${first + shown.length} of ${matching.length}, least confident first`
    : "No sentence matches";
  $("previous").disabled = first === 0;
  $("next").disabled = first + PAGE >= matching.length;
  scrollTo(0, Math.min(scrollY, $("counts").offsetTop + $("counts").offsetHeight));
}

function filter() {
  const label = $("label").selectedIndex ? $("label").value : null;
  const [dropped, flagged] = [$("dropped").checked, $("flagged").checked];
  matching = rows.filter(
    (row) =>
      (label === null || row.labels.includes(label)) &&
      (!dropped || row.dropped) &&
      (!flagged || row.flags.length),
  );
  turnTo(0);
}

// Pointing at a span outlines it on both sides.
main.addEventListener("mouseover", ({ target }) => {
  for (const mark of main.querySelectorAll(".linked")) mark.classList.remove("linked");
  const key = target.closest("mark")?.dataset.spans.split(" ")[0];
  if (key === undefined) return;
  for (const mark of target.closest(".codec-pair").querySelectorAll(`[data-spans~="${key}"]`)) {
    mark.classList.add("linked");
  }
});
document.querySelector("nav").addEventListener("change", filter);
$("previous").addEventListener("click", () => turnTo(first - PAGE));
$("next").addEventListener("click", () => turnTo(first + PAGE));
filter();
