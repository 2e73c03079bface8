// What the reviewer has decided: kept by the browser, and saved as a corrections file.
// A decision is {verdict, places, audit}, with a range or null for each of the row's spans.
const ownPlaces = (row) => row.spans.map((span) => span.place);

function decision(row, places, isRejected, isAudited) {
  const kept = isSame(places, ownPlaces(row)) ? "accepted" : "corrected";
  return { verdict: isRejected ? "rejected" : kept, places, audit: isAudited ? row.audit : undefined };
}

// Entities cannot share a word. Spans of other groups can.
function hasOverlap(row, decided) {
  if (!decided || decided.verdict === "rejected") return false;
  const ranges = decided.places.filter((place, n) => place && row.spans[n].group === "ents");
  ranges.sort((a, b) => a[0] - b[0]);
  return ranges.some((range, n) => n && range[0] < ranges[n - 1][1]);
}

class Decisions {
  #made = new Map();
  #history = [];
  isStored = true;

  constructor(header, rows) {
    this.header = header;
    this.rows = rows;
    for (const row of rows) {
      const stored = this.#storing((storage) => JSON.parse(storage.getItem(this.#name(row))));
      if (stored) this.#made.set(row, stored);
    }
  }

  get size() {
    return this.#made.size;
  }

  of(row) {
    return this.#made.get(row);
  }

  // One step that `undo` takes back: pairs of a row and its decision, or undefined for none.
  change(changes) {
    this.#history.push(changes.map(([row]) => [row, this.of(row)]));
    this.#set(changes);
  }

  // Returns the first row that it changed.
  undo() {
    const earlier = this.#history.pop() ?? [];
    this.#set(earlier);
    return earlier[0]?.[0];
  }

  // A decision a line, so that two files can be compared.
  toText() {
    const lines = [...this.#made]
      .sort(([a], [b]) => a.record - b.record)
      .map(([{ key, record, target }, decided]) => {
        const text = [...target.text].slice(0, 60).join("");
        return JSON.stringify({ key, record, text, ...decided });
      });
    return `${JSON.stringify(this.header).slice(0, -1)},"decisions":[\n${lines.join(",\n")}\n]}\n`;
  }

  // Takes all of a file's decisions or, with an error, none. Returns the rows that it overruled.
  merge(text) {
    const saved = JSON.parse(text);
    if (saved?.format !== this.header.format || !Array.isArray(saved.decisions)) {
      throw new Error("It is not a file that a report saved.");
    }
    if (saved.version > this.header.version) {
      throw new Error("A newer spacy-codec wrote it. Upgrade, and write this report again.");
    }
    const byKey = new Map(this.rows.map((row) => [row.key, row]));
    const changes = saved.decisions.map((entry) => {
      const row = byKey.get(entry?.key);
      if (!row) {
        throw new Error(
          `It was made for another corpus or translation (${saved.title}): ` +
            `this report does not list “${entry?.text}”.`,
        );
      }
      if (!fits(entry, row)) throw new Error(`Its decision on record ${row.record} is damaged.`);
      const isOwnAudit = saved.corpus === this.header.corpus && "audit" in entry;
      const isAudited = isOwnAudit || this.of(row)?.audit !== undefined;
      return [row, decision(row, entry.places, entry.verdict === "rejected", isAudited)];
    });
    const outcome = ({ verdict, places }) => verdict === "rejected" || places;
    const overruled = changes.filter(([row, it]) => !isSame(outcome(this.of(row) ?? it), outcome(it)));
    this.change(changes);
    return overruled.map(([row]) => row);
  }

  #set(changes) {
    for (const [row, decided] of changes) {
      if (decided) this.#made.set(row, decided);
      else this.#made.delete(row);
      this.#storing((storage) =>
        decided
          ? storage.setItem(this.#name(row), JSON.stringify(decided))
          : storage.removeItem(this.#name(row)),
      );
    }
  }

  #name(row) {
    return `spacy-codec:${this.header.corpus}:${row.key}`;
  }

  // The browser's storage may be full or turned off.
  #storing(use) {
    try {
      return use(localStorage);
    } catch {
      this.isStored = false;
    }
  }
}

function fits({ verdict, places }, row) {
  const end = length(row.target.text);
  const isRange = (at) => at?.length === 2 && 0 <= at[0] && at[0] < at[1] && at[1] <= end;
  return (
    ["accepted", "corrected", "rejected"].includes(verdict) &&
    Array.isArray(places) &&
    places.length === row.spans.length &&
    places.every((place) => place === null || (isRange(place) && place.every(Number.isInteger)))
  );
}
