"""How soon the review page shows a key press, with every sentence of a large corpus listed."""

import random
import statistics
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.browsers import DRIVERS, is_installed, launch
from harness.tables import print_table
from selenium.webdriver import ActionChains, Keys, Remote
from spacy.tokens import Doc
from spacy.vocab import Vocab

from spacy_codec.pipeline.extensions import store
from spacy_codec.records.record import (
    ENTS,
    Alternative,
    ProjectedSpan,
    Projection,
    Sentence,
    SourceSpan,
)
from spacy_codec.report import Report

WORDS, LETTERS, ROUNDS = 25, 6, 20
PRESSES = {
    "Accept": ["a"] * 5,
    "Move an edge": [Keys.RIGHT, Keys.LEFT],
    "Undo": [Keys.CONTROL + "z"],
    "Next page": [Keys.PAGE_DOWN],
}
# From the key's own time until the frame that shows it has been drawn.
TIMER = """
window.times = [];
addEventListener("keydown", ({key, timeStamp}) => key === "Control" || requestAnimationFrame(() =>
    setTimeout(() => times.push(performance.now() - timeStamp))), true);
"""
SHOWN = "return rows.innerHTML + search.value"


def write_report(path: Path, sentences: int) -> None:
    """Write a page of made-up sentences with three entities each."""
    rng, report = random.Random(0), Report(limit=sentences)
    vocabulary = ["".join(rng.choices("aeiouäöbdklmnrst", k=LETTERS)) for _ in range(5000)]
    tokens = tuple((at, at + LETTERS) for at in range(0, WORDS * (LETTERS + 1), LETTERS + 1))
    holder = Doc(Vocab())
    for _ in range(sentences):
        source, target = (" ".join(rng.choices(vocabulary, k=WORDS)) for _ in range(2))
        placed = []
        for index, label in enumerate(("PER", "ORG", "LOC")):
            start, end = tokens[7 * index]
            span = SourceSpan(ENTS, index, source[start:end], label, "", "", start, end)
            others = tuple(Alternative(*tokens[7 * index + n], 0.1) for n in (1, 2, 3))
            placed.append(ProjectedSpan(span, label, start, end, rng.random(), others))
        whole = (0, len(source))
        texts = {"source_lang": "en", "target_lang": "de", "source": source, "target": target}
        projection = Projection(**texts, tokens=tokens, sentences=(Sentence(whole, whole),))
        store(holder, replace(projection, placed=tuple(placed)))
        report.add(holder)
    report.write(path)


def timed(driver: Remote, keys: list[str]) -> str:
    """Press the keys, and return the median and the longest delay in milliseconds."""
    times = []
    for key in keys:
        before = driver.execute_script(SHOWN)
        chain, held = ActionChains(driver), key[:-1]
        (chain.key_down(held) if held else chain).send_keys(key[-1])
        (chain.key_up(held) if held else chain).perform()
        while not (found := driver.execute_script("return times.splice(0)")):
            time.sleep(0.05)
        times += found
        assert driver.execute_script(SHOWN) != before, f"{key!r} did nothing"
    return f"{statistics.median(times):.0f} ({max(times):.0f})"


def measure(name: str, page: Path) -> list[object]:
    with launch(name, page.parent) as driver:
        driver.set_window_size(1280, 1000)
        start = time.perf_counter()
        driver.get(page.as_uri())
        driver.find_element("css selector", "main [aria-current]")
        opening = time.perf_counter() - start
        driver.execute_script(TIMER)
        cells = []
        for keys in PRESSES.values():
            timed(driver, ["s"])  # The arrows move an edge only once a span is selected.
            cells.append(timed(driver, keys * ROUNDS))
        driver.find_element("id", "search").click()
        cells.append(timed(driver, [*"mas", *[Keys.BACKSPACE] * 3] * (ROUNDS // 4)))
        return [f"{name} {driver.capabilities['browserVersion'].split('.')[0]}", opening, *cells]


def main(sentences: int = 25_000) -> None:
    with TemporaryDirectory() as folder:
        write_report(page := Path(folder, "report.html"), sentences)
        print(f"{sentences:,} sentences, in {page.stat().st_size / 1e6:.0f} MB\n")
        rows = [measure(name, page) for name in DRIVERS if is_installed(name)]
    print_table(["Browser", "Seconds to open", *PRESSES, "A letter in Search"], rows)
