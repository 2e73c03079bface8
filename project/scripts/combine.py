"""Join corpora into one."""

import sys

from spacy_codec import formats

if __name__ == "__main__":
    output, *corpora = sys.argv[1:]
    formats.write((doc for path in corpora for doc in formats.read(path, "xx")), output)
