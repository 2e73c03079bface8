"""Time and peak memory, as ratios from one run. Each figure comes from a process of its own.

`release` and `tagging` compare this checkout with the last release, in CPU seconds.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

from harness import peer
from harness.commands import peak_gigabytes
from harness.gold import T5, parallel, read
from harness.tables import print_table
from harness.timing import alone, ctranslate2_alone, plain_passes, timed

from spacy_codec import formats, stages
from spacy_codec.evaluation import evaluate
from spacy_codec.models.hardware import choose_device
from spacy_codec.models.model import Encoded
from spacy_codec.pipeline.docs import record_from_doc
from spacy_codec.settings import Settings
from spacy_codec.translate import copied

ROOT = Path(__file__).parents[2]
EARLIER = "f360d0b"
TRANSLATED, TAGGED = 200, 400  # Sentences.
COMPARISON = ["CPU seconds", EARLIER, "Now", "Times as fast", "F1 of each", "Peak GB of each"]

Row = dict[str, Any]


def python(checkout: Path, *arguments: object) -> Row:
    """Run Python on a checkout. Return its time and memory, and any JSON that it printed last."""
    with TemporaryDirectory() as folder, TemporaryFile("w+") as output:
        command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        row = {
            "seconds": time.perf_counter() - start,
            "cpu": usage.ru_utime + usage.ru_stime,
            "memory": f"{peak_gigabytes(usage):.2f}",
        }
        output.seek(0)
        printed = output.read()
    if status:
        raise SystemExit(printed)
    last = printed.strip().rpartition("\n")[2]
    return row | json.loads(last) if last.startswith("{") else row


def probe(checkout: Path, task: str, data: Path, **options: Any) -> Row:
    script = Path(peer.__file__).with_name("probe.py")
    return python(checkout, script, task, data.resolve(), json.dumps(options))


def plain(data: Path, step: int = 1) -> Row:
    method = stages.make_method(Settings(model=T5, precision="float32"))
    records = [record_from_doc(doc) for doc in parallel(data, "Europarl", "de")[0][::step]]
    pairs = (pair for record in stages.translate(records, method, copied) for pair in record.pairs)
    return plain_passes([Encoded(pair, method.direction) for pair in pairs if pair.searchable])


def ctranslate2(data: Path) -> Row:
    texts = [doc.text for doc in read(data, "Europarl", "en")[:TRANSLATED]]
    return ctranslate2_alone(stages.make_method(Settings(model=T5)).direction, texts, 300)[1]


def simalign(data: Path) -> Row:
    sources, golds = parallel(data, "Europarl", "de")
    project = partial(peer.project, peer.load(str(choose_device("auto"))))
    list(map(project, sources[:8], golds))
    targets, row = timed(lambda: list(map(project, sources, golds)))
    return row | {"f1": evaluate(targets, golds, samples=0)["f1"]}


@contextmanager
def earlier_checkout() -> Iterator[str]:
    """Unpack the earlier release into a temporary folder, with its own entry points."""
    with TemporaryDirectory() as name:
        archive = subprocess.run(
            ["git", "archive", EARLIER], cwd=ROOT, capture_output=True, check=True
        )
        subprocess.run(["tar", "-x", "-C", name], input=archive.stdout, check=True)
        describe = [sys.executable, "-c", "import setuptools; setuptools.setup()", "egg_info"]
        subprocess.run(describe, cwd=name, capture_output=True, check=True)
        yield name


def tagging(data: Path) -> None:
    """Time a run that a Hugging Face tagger dominates: the whole command, and `nlp.pipe`."""
    rows = []
    with earlier_checkout() as name:
        english, german = Path(name, "en.conll"), Path(name, "de.conll")
        for file in english, german:
            formats.write(read(data, "Europarl", file.stem)[:TAGGED], file)
        options = ["--to", "de", "--onto", german, "--evidence", "lexicon", "--min-score", "0"]
        options += ["--nlp", "hf:dslim/bert-base-NER", "--incomplete", "keep", "--flagged", "keep"]

        def command(checkout: Path) -> Row:
            output = Path(name, f"{checkout.name}.spacy")
            row = python(checkout, "-m", "spacy_codec", "project", english, output, *options)
            found, golds = formats.read(output, "de"), formats.read(german, "de")
            return row | {"f1": evaluate(found, golds, samples=0)["f1"]}

        pipe = partial(probe, task="tagging", data=data, count=TAGGED)
        for title, run in (("The command", command), ("`nlp.pipe`", pipe)):
            rows.append(comparison(title, run(Path(name)), run(ROOT)))
    print_table(COMPARISON, rows)


def release(data: Path) -> None:
    """Time projection onto CoNLL-2003's Zulu translation, and translating with t5-small."""
    rows, given = [], data.resolve() / "conll-mt"
    english, zulu = given / "en.conll", given / "zul/translated.conll"
    with earlier_checkout() as name:

        def command(checkout: Path, aligners: str) -> Row:
            output = Path(name, f"{checkout.name}.{aligners}.spacy")
            options = ["--to", "zul", "--onto", zulu, "--evidence", aligners, "--min-score", "0"]
            options += ["--incomplete", "keep", "--flagged", "keep"]
            row = python(checkout, "-m", "spacy_codec", "project", english, output, *options)
            found, peer_labels = formats.read(output, "zul"), formats.read(zulu, "zul")
            return row | {"f1": evaluate(found, peer_labels, samples=0)["f1"]}

        translating = partial(probe, task="translating", data=data, count=TRANSLATED)
        runs: dict[str, Callable[[Path], Row]] = {
            "The command, with the lexicon": partial(command, aligners="lexicon"),
            "The command, with the encoder too": partial(command, aligners="lexicon,encoder"),
            "`nlp.pipe` on 2,000, with the lexicon": partial(probe, task="lexicon", data=data),
            f"`nlp.pipe`, translating {TRANSLATED} sentences": translating,
        }
        for title, run in runs.items():
            old, new = run(Path(name)), run(ROOT)
            rows.append(comparison(title, old, new))
            print(*rows[-1], file=sys.stderr, flush=True)
    print_table(COMPARISON, rows)
    unit = alone(ctranslate2, data)["cpu"]
    ratios = [f"{row['cpu'] / unit:.2f}" for row in (old, new)]
    print_table(["", EARLIER, "Now"], [["The last row, if CTranslate2 alone takes 1", *ratios]])


def comparison(title: str, old: Row, new: Row) -> list[object]:
    """Return a row of the table `COMPARISON`."""
    scores = f"{old['f1']:.1f}, {new['f1']:.1f}" if "f1" in old else ""
    memory = f"{old['memory']}, {new['memory']}"
    return [title, old["cpu"], new["cpu"], old["cpu"] / new["cpu"], scores, memory]


def methods(data: Path) -> None:
    runs = {
        "`lattice`": partial(probe, ROOT, "onto", data),
        "`lattice`, float32": partial(probe, ROOT, "onto", data, precision="float32"),
        "`lattice`, the model alone": partial(probe, ROOT, "onto", data, evidence="model"),
        "`align`": partial(probe, ROOT, "onto", data, method="align"),
        "SimAlign, float32": partial(alone, simalign, data),
        "`paper`, one record in 10": partial(probe, ROOT, "onto", data, method="paper", step=10),
    }
    unit, found = alone(plain, data), [run() for run in runs.values()]
    units = [*[unit] * (len(runs) - 1), alone(plain, data, 10)]
    rows = []
    for name, result, passes in zip(runs, found, units, strict=True):
        ratio, rate = result["seconds"] / passes["seconds"], passes["spans"] / result["seconds"]
        rows.append([name, f"{ratio:.2f}", rate, result["memory"], result["f1"]])
    print_table(["", "Forward passes a span", "Spans a second", "Peak GB", "F1"], rows)


TABLES = [release, tagging, methods]


def main(data: Path, tables: list) -> None:
    for table in tables:
        table(data)
