"""What a translation must not lose: its source's punctuation and symbols, and its end."""

import pytest

from spacy_codec.models.model import load_model
from spacy_codec.models.vocabulary import Vocabulary
from spacy_codec.translate import Segment, Translation
from spacy_codec.translate.control.enforce import enforce_constraints
from spacy_codec.translate.control.punctuation import Punctuation
from spacy_codec.translate.translators.truncation import is_truncated, translate_fully


@pytest.fixture(scope="module")
def vocabulary(tiny_nllb):
    return load_model(tiny_nllb).vocabulary


def read(vocabulary, text):
    return vocabulary.decode(vocabulary.encode(text, brackets=True).ids)


# What sacremoses 0.2.0 makes of each. The last four need its `pre_replace_unicode_punct`.
MOSES = {
    **dict.fromkeys("„“”«»", 'a"b'),
    **dict.fromkeys("‚‘’`´", "a'b"),
    "\N{EN DASH}": "a-b",
    "—": "a - b",
    "…": "a...b",
    **dict.fromkeys("《》「」", 'a"b'),
}


def test_punctuation_is_read_as_moses_writes_it(vocabulary):
    assert {mark: read(vocabulary, f"a{mark}b") for mark in MOSES} == MOSES


@pytest.mark.parametrize(("family", "seen"), [("nllb", '"'), ("t5", "«")])
def test_only_nllb_is_kept_from_quotes_that_it_has(checkpoint, family, seen):
    vocabulary = Vocabulary(load_model(checkpoint(family)).vocabulary.tokenizer)
    vocabulary.knows = lambda text: True
    assert vocabulary.view("«") == seen


@pytest.mark.parametrize("family", ["nllb", "m2m100", "marian", "t5"])
def test_offsets_hold_around_normalised_punctuation(checkpoint, family):
    vocabulary = load_model(checkpoint(family)).vocabulary
    text = "—«Anna»—Berlin… 鸡鹰—Weber——《Zug》 — Mittag—"
    pieces = vocabulary.encode(text)
    assert pieces.starts == sorted(pieces.starts) and pieces.ends == sorted(pieces.ends)
    for name in ("Anna", "Berlin", "Weber", "Zug", "Mittag"):
        first, last = pieces.covering(text.index(name), text.index(name) + len(name))
        assert vocabulary.decode(pieces.ids[first:last]) == name


@pytest.mark.parametrize(
    "text",
    [
        'Anna read «Emma», "Ulysses" and 《北京》.',
        "“Anna said ‘don’t’ to O’Brien's dog” and «why",
        "Anna—a well-known fox — left in 1987–90 at −5… why——why",
        "Go 🇫🇷 and FR, Acme™, £5, § 3, 10², 5µg, ①, 3 × 4 ≤ 20 → 【Berlin】",
    ],
)
def test_a_model_that_copies_gives_every_character_back(vocabulary, text):
    def copy(texts, *lang_pair):
        [seen] = [read(vocabulary, each) for each in texts]
        assert not set("<>[]") & set(seen) and seen.count("FR") == text.count("FR")
        return [Translation(seen)]

    copy.vocabulary = vocabulary
    assert enforce_constraints([Segment(text)], copy, ("en", "en")) == [Translation(text)]


@pytest.mark.parametrize(
    ("source", "written", "wanted"),
    [
        ('«yes» or "no"', '"ja" oder "nein"', '«ja» oder "nein"'),
        ('«Emma» by "Jane"', 'von "Jane": "Emma"', 'von "Jane": «Emma»'),
        ('«yes» or "no"', 'nur "nein"', 'nur "nein"'),
        ("«yes» or «no»", '„ja“ oder "nein"', "„ja“ oder «nein»"),
        ("«yes»", '„ja"', '„ja"'),
        ("«yes»", "ja", "ja"),
        ("“yes” or “no”", '他说"是"或"否"', "他说“是”或“否”"),
        ("O’Brien’s friends’ dog", "l'ami d'O'Brien, 'x'", "l'ami d'O’Brien, 'x'"),
        ("A mail — from 1987–90", "E-Mail - 1987-90", "E-Mail — 1987–90"),
        ("¿北京、上海（我）？", "Beijing, Shanghai (me)?", "Beijing, Shanghai (me)?"),
    ],
)
def test_the_sources_marks_return_and_the_models_own_stay(vocabulary, source, written, wanted):
    assert Punctuation(source, vocabulary.view).restore(written) == wanted


SOURCE = (
    "The committee met in the capital on Monday, and agreed to build three new schools next year."
)


@pytest.mark.parametrize(
    "translation",
    [
        "委员会周一在首都开会，同意明年新建三所学校。",
        "คณะกรรมการประชุมที่เมืองหลวงเมื่อวันจันทร์ และตกลงสร้างโรงเรียนใหม่สามแห่งในปีหน้า",
        "ኮሚቴው ሰኞ በዋና ከተማው ተሰብስቦ በሚቀጥለው ዓመት ሦስት አዳዲስ ትምህርት ቤቶችን ለመገንባት ተስማማ።",
        "הוועדה נפגשה בבירה ביום שני והסכימה לבנות שלושה בתי ספר חדשים בשנה הבאה.",
    ],
)
def test_a_whole_translation_passes_in_any_script_and_a_third_of_it_does_not(translation):
    assert not is_truncated(SOURCE, translation) and not is_truncated(translation, SOURCE)
    assert is_truncated(SOURCE, translation[: len(translation) // 3] + ".")


def test_a_long_sentence_that_breaks_off_has_stopped_whatever_its_length():
    long = f"As planned, {SOURCE}"
    assert is_truncated(long, long[:-3]) and is_truncated(long[:-1] + ";", long[:-3])
    assert not is_truncated(long[:-1], long[:-1]) and not is_truncated(
        "We met there.", "We met there"
    )


def fully(text, reply):
    """The translation by a model that answers `reply(text)`, and all that it was asked."""
    asked = []

    def translate(texts):
        asked.extend(texts)
        return [
            Translation(reply(t), "too_short" if is_truncated(t, reply(t)) else None) for t in texts
        ]

    return translate_fully([text], translate)[0], asked


def test_an_early_stop_is_retried_in_parts_that_keep_brackets_whole():
    text = f"{SOURCE[:-1]}; they left [ Paris; Texas, and the old city of Rome ] behind; {SOURCE}"
    found, asked = fully(text, lambda part: part[:110].upper())
    assert found == Translation(text.upper())
    assert all(part.count("[") == part.count("]") for part in asked)


def test_a_dropped_clause_is_found_by_its_parts_and_a_terse_language_is_left_alone():
    text = f"{SOURCE[:-1]}; nobody from the two northern towns was there."
    assert fully(text, lambda part: part.split(";")[0].rstrip(".") + ".")[0] == Translation(text)

    def terse(part):
        return part[: len(part) * 2 // 3] + "."

    found, asked = fully(text, terse)
    assert found == Translation(terse(text)) and len(asked) > 1


def test_what_is_still_short_is_flagged_and_a_whole_translation_is_not_retried():
    found, _ = fully(SOURCE, lambda part: part[:3])
    assert found.flag == "too_short" and len(found.text) > 3
    assert fully(SOURCE, str.upper) == (Translation(SOURCE.upper()), [SOURCE])
