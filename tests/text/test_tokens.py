"""The tokens of a trained pipeline."""

import pytest

from spacy_codec.text.tokens import blank_for_tagging


@pytest.mark.parametrize("others", [[], ["sw"]])
@pytest.mark.parametrize(
    ("lang", "name", "marks"),
    [
        ("yo", "Ọ̀yọ́", ".,-"),
        ("de", "Lome\u0301", ".,"),
        ("ar", "القاهرةُ", ".،"),
        ("am", "አበባ", "።፣፡"),
        ("gu", "અમદાવાદ", ".,।"),
        ("hy", "Երևան", "։՝"),
        ("ka", "თბილისი", ".,-"),
    ],
)
def test_punctuation_is_cut_from_a_name_in_any_script(lang, name, marks, others):
    nlp = blank_for_tagging([lang, *others])
    for mark in marks:
        space = " " if mark == "." else ""
        assert [token.text for token in nlp(f"{name}{mark}{space}{name}")] == [name, mark, name]
