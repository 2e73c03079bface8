"""Whatever a translator does, each constraint is met or the sentence is flagged."""

import random
import re

import pytest

from spacy_codec.models.model import load_model
from spacy_codec.settings import Settings
from spacy_codec.translate import Segment, Translation
from spacy_codec.translate.control.casing import Recased
from spacy_codec.translate.control.constraints import fixed_spans
from spacy_codec.translate.control.enforce import enforce_constraints, prepare_supplied
from spacy_codec.translate.control.glossary import Glossary
from spacy_codec.translate.control.protected import find_constraints
from spacy_codec.translate.translators.model import ModelTranslator

LANG_PAIR, T5 = ("en", "de"), "google-t5/t5-small"
WORDS = {"play": "spiele", "the": "die", "beatles": "Käfer", "now": "jetzt", "alarm": "Alarm"}
PIECES = [
    *("https://example.org/a_(b)?x=1&y=%20#z", "www.example.org/Help", "example.com", "t.co/aB"),
    *("ana.o'neil+x@example.co.ke", "@ana_k", "#Mondays", "{name}", "{{ n }}", "{0:.2f}", "${x}"),
    *("%s", "%1$d", "%(total).2f", "$HOME", "<br/>", '<a href="x y">', "</s>", "&amp;"),
    *("🎉", "👩‍👩‍👧", "🇰🇪", "1️⃣", "👍🏽", "דוד בן-גוריון", "Владимир", "北京", "محمد علي"),
]


def german(text):
    return re.sub(r"\w+", lambda word: WORDS.get(word[0].lower(), word[0]), text)


def translate(text, reply, kept="", terms=None, lang_pair=LANG_PAIR):
    """The translation by `reply`, its flag, and all that was asked."""
    asked = []

    def translator(texts, *lang_pair):
        asked.extend(texts)
        return [Translation(reply(each)) for each in texts]

    ranges = [match.span() for match in re.finditer(kept, text)] if kept else []
    source = Segment(text, find_constraints(text, lang_pair, ranges, terms and Glossary(terms)))
    [found] = enforce_constraints([source], translator, lang_pair)
    return found.text, found.flag, asked


def protected(text, lang_pair=LANG_PAIR):
    return [text[start:end] for start, end, _ in find_constraints(text, lang_pair)]


@pytest.mark.parametrize("frame", ["Send {} to them.", "They all know it ({}).", "Do see {}, then"])
def test_protected_pieces_are_found_whole(frame):
    assert [protected(frame.format(piece)) for piece in PIECES] == [[piece] for piece in PIECES]


def test_ordinary_text_is_not_protected():
    for text in ("100% sure, 5 %of it", "a < b and c > d", "No. #1 at 3 p.m.", "R&D; km/h, naïve"):
        assert protected(text) == []
    assert protected("東京でコーヒーと iPhone を買う", ("ja", "en")) == []
    assert protected("Мен бугун янги iPhone сотиб олдим", ("uz", "en")) == []
    assert protected("Я купил новый iPhone", ("ru", "th")) == ["iPhone"]


def test_a_translator_that_behaves_is_asked_once_about_the_sentence_as_it_is():
    text = "play {song} now 🎉"
    assert translate(text, german) == ("spiele {song} jetzt 🎉", None, [text])


def test_a_translated_name_gets_a_placeholder_and_moves_with_it():
    def verb_last(text):
        verb, *rest = german(text).rstrip(".").split()
        return " ".join([*rest, verb])

    found, flag, asked = translate("play the beatles now", verb_last, "the beatles")
    assert (found, flag, asked[1:]) == ("the beatles jetzt spiele", None, ["Play X1 now."])


def test_a_translator_that_loses_codes_is_given_a_name_and_may_respell_it():
    def reply(text):
        return re.sub(r"X\d ?", "", german(text)).replace("Facebook", "Fesbuk")

    found, flag, _ = translate("play the beatles now", reply, "the beatles")
    assert (found, flag) == ("spiele the beatles jetzt", None)


def test_when_nothing_comes_through_the_parts_are_translated_and_flagged():
    def reply(text):
        return " ".join(WORDS[word] for word in re.findall(r"\w+", text.lower()) if word in WORDS)

    found, flag, _ = translate("play the beatles now", reply, "the beatles")
    assert (found, flag) == ("spiele the beatles jetzt", "translated_in_parts")
    found, flag, _ = translate("play alarm now", reply, terms={"alarm": "Wecker"})
    assert (found, flag) == ("spiele Wecker jetzt", "translated_in_parts")


def test_tags_never_close_before_they_open():
    found, _, _ = translate("play <b> now </b>", lambda text: " ".join(german(text).split()[::-1]))
    assert found == "spiele <b> jetzt </b>"


@pytest.mark.parametrize(
    ("piece", "grown"),
    [
        ("https://x.org/a", "https://x.org/a?lang=de"),
        ("bob@x.org", "bob@x.org.de"),
        ("@bob", "@bob_de"),
        ("{name}", "{{name}}"),
        ("👍", "👍🏽"),
        ("<b>7</b>", "7 <b></b>"),
    ],
)
def test_a_piece_that_has_grown_or_lost_its_text_is_tried_again(piece, grown):
    found, flag, _ = translate(f"play {piece} now", lambda text: german(text).replace(piece, grown))
    assert (found, flag) == (f"spiele {piece} jetzt", None)


def test_kept_names_do_not_hide_a_copy():
    text = "Play Yellow Submarine by The Beatles"
    assert translate(text, str, "Yellow Submarine|The Beatles")[1] == "untranslated"


def test_a_term_takes_the_sentences_capitals():
    terms = {"alarm": "réveil"}
    assert translate("PLAY ALARM", lambda x: german(x).upper(), terms=terms)[0] == "SPIELE RÉVEIL"
    assert translate("Alarm now", lambda x: f"le {german(x)}", terms=terms)[0] == "Le réveil jetzt"


def test_a_kept_name_in_an_unspaced_source_gets_spaces():
    def reply(text):
        return "I met X1 today" if "X1" in text else "I met Li today"

    found, _, _ = translate("我今天见了李明先生", reply, "李明", lang_pair=("zh", "en"))
    assert found == "I met 李明 today"


def test_terms_match_whole_words_the_longest_first_and_capitals_exactly():
    terms = Glossary({"alarm": "Wecker", "alarm clock": "Uhr", "US": "USA", "o'clock": "Uhr"})
    text = "Alarm clock, alarms, ALARM, us, US, o’clock, #alarm"
    found = [
        (text[a:b], term) for a, b, term in find_constraints(text, LANG_PAIR, (), terms) if term
    ]
    assert found == [("Alarm clock", "Uhr"), ("ALARM", "Wecker"), ("US", "USA"), ("o’clock", "Uhr")]
    assert translate("Alarm now", german, terms={"alarm": "réveil"})[:2] == ("Réveil jetzt", None)


def test_a_persons_translation_is_checked_and_never_changed():
    text = "play Muse alarm"
    source = Segment(
        text, find_constraints(text, LANG_PAIR, [(5, 9)], Glossary({"alarm": "Wecker"}))
    )
    flags = {"Wecker: MUSE": None, "Muse Alarm": "term_not_enforced", "Wecker": "not_kept"}
    for translation, flag in flags.items():
        found = prepare_supplied(source, translation, LANG_PAIR)
        assert (found.text, found.flag) == (translation, flag)


def test_whatever_the_translator_does_each_constraint_fixes_its_span():
    draw = random.Random(0)
    faults = [str, str.upper, lambda x: x[1:], lambda x: "", lambda x: x * 2, lambda x: f"{x}s"]

    def translator(texts, *lang_pair):
        words = (draw.sample(text.split(), len(text.split())) for text in texts)
        return [Translation(" ".join(draw.choice(faults)(x) for x in each)) for each in words]

    for _ in range(150):
        words = draw.choices([*WORDS, "X1", "John"], k=4) + draw.sample(PIECES, 2)
        draw.shuffle(words)
        text = " ".join(words)
        spans = [match.span() for match in re.finditer("beatles|John", text)]
        source = Segment(text, constraints := find_constraints(text, LANG_PAIR, spans))
        [found] = enforce_constraints([source], translator, LANG_PAIR)
        target, arrived = found.text, found.constraints
        assert sorted(target[a:b] for a, b, _ in arrived) == sorted(
            text[a:b] for a, b, _ in constraints
        )
        places = dict(fixed_spans(spans, source, found))
        assert [target[slice(*places[span])] for span in spans] == [text[a:b] for a, b in spans]


@pytest.mark.parametrize(
    ("text", "reply", "wanted"),
    [
        ("FLY X1 TO PARIS", "Flieg X1 nach Paris.", "FLIEG X1 NACH PARIS"),
        ("fly X1 to paris", "Flieg X1 nach Paris!", "flieg X1 nach paris"),
    ],
)
def test_a_sentence_of_one_case_is_shown_as_an_ordinary_one(text, reply, wanted):
    recased = Recased(text, text.replace("X1", ""), load_model(T5).vocabulary)
    assert (recased.text, recased.restore(reply)) == ("Fly X1 to Paris.", wanted)


def test_t5_gives_back_other_scripts_and_capitals_that_it_lacks():
    texts = ["My friend דוד לוי lives in Österreich.", "She moved to Austria last year.", "דוד לוי"]
    friend, moved, name = enforce_constraints(
        list(map(Segment, texts)), ModelTranslator(Settings(model=T5)), LANG_PAIR
    )
    assert friend == Translation("Mein Freund דוד לוי lebt in Österreich.")
    assert moved.text.endswith(" nach Österreich.") and not moved.flag
    assert name == Translation("דוד לוי", "untranslated")
