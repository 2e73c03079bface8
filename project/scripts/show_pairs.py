"""Print a projected corpus: each source text, its translation, and where its spans went."""

import sys

from spacy_codec import formats
from spacy_codec.pipeline.extensions import get_projection


def main(path: str) -> None:
    for doc in formats.read(path, "xx"):
        projection = get_projection(doc)
        if projection is None:
            sys.exit(f"{path} holds no projections. Give a .spacy file that spacy-codec wrote.")
        print(f"{projection['source_lang']}  {projection['source']}")
        print(f"{projection['target_lang']}  {doc.text}")
        for ent in doc.ents:
            source, score = ent._.codec_source["text"], ent._.codec_score
            print(f"    {ent.label_:<5} {source} -> {ent.text} ({score:.2f})")
        for span in doc._.codec_dropped:
            print(f"    {span['label']:<5} {span['text']} was dropped: {span['reason']}")
        print()


if __name__ == "__main__":
    main(*sys.argv[1:])
