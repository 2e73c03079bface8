"""Which translations are flagged, and which are left alone."""

import pytest

from spacy_codec.translate.checks import fault


@pytest.mark.parametrize(
    ("translation", "target", "expected"),
    [
        ("Wake me up in 25 minutes, please.", "de", "untranslated"),
        ("Bitte wecke mich in 25 Minuten auf.", "fr", "wrong_language"),
        ("Bitte wecke mich in 35 Minuten auf.", "de", "number_changed"),
        ("Bitte wecke mich in 25 Minuten auf.", "de", None),
        ("Bitte wecke mich in fünfundzwanzig Minuten auf.", "deu_Latn", None),
    ],
)
def test_each_fault_has_its_name(translation, target, expected):
    assert fault("wake me up in 25 minutes please", translation, ("en", target)) == expected
