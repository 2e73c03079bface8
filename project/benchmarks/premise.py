"""The paper's premise: do markers in the source harm the translation, and do they survive it?"""

from pathlib import Path

from harness.gold import FLAN, T5, read
from harness.tables import print_table
from sacrebleu import corpus_chrf

from spacy_codec.pipeline.projector import Projector
from spacy_codec.runner.steps import UNFILTERED
from spacy_codec.settings import Settings

RECORDS = {T5: 200, FLAN: 50}


def main(data: Path) -> None:
    pairs = list(zip(read(data, "Europarl", "en"), read(data, "Europarl", "de"), strict=True))
    rows = []
    for model, records in RECORDS.items():
        sources, golds = zip(*[pair for pair in pairs if pair[0].ents][:records], strict=True)
        for method in ("lattice", "markers"):
            projector = Projector(
                Settings(model=model, method=method, output="target", **UNFILTERED)
            )
            targets = list(projector.pipe(sources))
            chrf = corpus_chrf([doc.text for doc in targets], [[doc.text for doc in golds]]).score
            lost = sum(len(doc._.codec_dropped) for doc in targets)
            total = sum(len(doc.ents) for doc in sources)
            rows.append([Path(model).name, len(sources), f"`{method}`", chrf, f"{lost} of {total}"])
    print_table(["Model", "Sentences", "Method", "chrF", "Spans dropped"], rows)
