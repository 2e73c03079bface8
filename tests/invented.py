"""A made-up language that no model knows: its own words, with the verb last and a plural ending."""

import random

from spacy.tokens import Span

from spacy_codec.text.tokens import blank

PEOPLE = ["farmer", "teacher", "old king", "young doctor", "hunter", "baker", "tall woman"]
VERBS = ["sold", "saw", "carried", "painted", "lost", "wanted"]
THINGS = ["goat", "red drum", "basket", "small boat", "lamp", "blue coat", "knife", "chair"]
TIMES = ["today", "yesterday", "at night", "last spring", "again"]


def said(phrase):
    letters = "бвгдклмнпрст", "аеиоу"
    draws = map(random.Random, phrase.split())
    return " ".join("".join(draw.choice(letters[n % 2]) for n in range(6)) for draw in draws)


def corpus(count, seed=0):
    """Each English sentence, its translation, and the labelled thing in both."""
    draw = random.Random(seed)
    for _ in range(count):
        who, did, what, when = map(draw.choice, (PEOPLE, VERBS, THINGS, TIMES))
        yield (
            f"the {who} {did} a {what} {when}",
            said(f"{when} {who} {what} {did}"),
            what,
            said(what),
        )


def docs(count, seed=0):
    for source, target, what, _ in corpus(count, seed):
        doc = blank("en")(source)
        start = source.split().index("a") + 1
        doc.ents, doc._.translation = [Span(doc, start, start + len(what.split()), "THING")], target
        yield doc
