"""Adds `python -m spacy codec`. spaCy imports this module through an entry point."""

from spacy.cli import app as spacy_app

from . import make_app

spacy_app.add_typer(make_app(), name="codec")
