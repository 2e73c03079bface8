import spacy
from scripted import translated


@spacy.registry.misc("test_kept")
def translate(texts):
    with open("asked", "a") as log:
        print(*texts, sep="\n", file=log)
    return list(map(translated, texts))
