"""Split a corpus: every tenth record chooses the best model, and the rest train it."""

import sys
from itertools import islice

from spacy_codec import formats

EVERY = 10


def main(corpus: str, train: str, dev: str) -> None:
    formats.write((doc for n, doc in enumerate(formats.read(corpus, "xx")) if n % EVERY), train)
    formats.write(islice(formats.read(corpus, "xx"), 0, None, EVERY), dev)


if __name__ == "__main__":
    main(*sys.argv[1:])
