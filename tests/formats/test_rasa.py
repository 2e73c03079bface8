"""Rasa's files mean to us what they mean to Rasa."""

import re

import pytest

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
TYPED = ["true", "False", "null", "~", "3", "-1.50", "1e3", "0o17", "09", "9" * 30, "2024-01-31"]
INTENT = "nlu:\n- intent: go\n  examples: |\n"


@pytest.mark.parametrize("value", [*TYPED, *(f"'{value}'" for value in TYPED)])
def test_values_keep_their_types(load, dump, value):
    content = (
        f"version: '3.1'\nnlu:\n- intent: go\n  metadata:\n    {value}: {value}\n  examples:\n"
        f"    - text: hi\n      metadata:\n        text: {value}\n- synonym: {value}\n"
    )
    assert dump(load("a.yml", content), "b.yml") == content


def test_words_stay_words_and_nothing_stays_null(load, dump):
    docs = load(
        "a.yml", f"a: [no, yes, on, 1:30]\nb:\n{INTENT}    - hi\n- intent: x\n  examples:\n"
    )
    assert dump(docs, "b.yml").startswith("a:\n- 'no'\n- 'yes'\n- 'on'\n- '1:30'\nb: null\n")


@pytest.mark.parametrize("word", [*TYPED, "no"])
def test_intents_and_examples_are_text_however_they_are_spelled(load, dump, word):
    docs = load("a.yml", f"nlu:\n- intent: {word}\n  examples:\n  - text: {word}\n  - {word}\n")
    for each in (docs, load("b.yml", dump(docs, "b.yml"))):
        assert [(doc.text, doc.cats) for doc in each] == [(word, {word: 1.0})] * 2


def test_only_lines_with_a_dash_are_examples(load):
    docs = load("a.yml", f"{INTENT}    - one\n    # - old\n\n    -  two # 2\n")
    assert [doc.text for doc in docs] == ["one", "two # 2"]
    with pytest.warns(UserWarning, match="a.yml, intent go: Lines that do not start with '-'"):
        assert len(load("a.yml", f"{INTENT}    - one\n    two\n      - three\n")) == 1


def test_an_open_bracket_is_text(load, dump):
    [doc] = load("a.yml", f"{INTENT}    - so sad :-[ in [Oslo](city)\n")
    assert (doc.text, [ent.text for ent in doc.ents]) == ("so sad :-[ in Oslo", ["Oslo"])
    harmless = f"version: '3.1'\n{INTENT}    - [sic] in [Oslo](city) :-[\n"
    assert dump(load("a.yml", harmless), "b.yml") == harmless


@pytest.mark.parametrize("text", ["so sad :-[ in Oslo", "[a][b] Oslo", "[a](b(c)) Oslo"])
def test_rasa_finds_only_the_entities_that_were_written(load, dump, text):
    docs = load("a.jsonl", [{"text": text, "label": [[len(text) - 4, len(text), "city"]]}])
    with pytest.warns(UserWarning, match="Brackets"):
        assert re.findall(r"\[([^]]+?)\][({[]", dump(docs, "a.yml")) == ["Oslo"]
