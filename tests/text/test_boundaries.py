"""Where spans and sentences begin and end."""

import numpy as np
import pytest

from spacy_codec import stages
from spacy_codec.align import Links
from spacy_codec.projection.compounds import split_compounds
from spacy_codec.projection.method import Candidate, Method, NBest
from spacy_codec.records.record import ENTS, SourceSpan
from spacy_codec.settings import Settings
from spacy_codec.text.sentences import boundaries_in, pair_with, split_sentences
from spacy_codec.text.texts import Record, SentencePair, Supplied
from spacy_codec.text.words import dictionary_words, find_words


def size(text):
    return len(text) / 2000


class Told(Method):
    """It proposes the text that it is told to."""

    size = staticmethod(size)

    def propose(self, pairs):
        start = pairs[0].target.index(self.wanted)
        edges = {edge for word in pairs[0].words for edge in word}
        assert {start, start + len(self.wanted)} <= edges
        return [[NBest([Candidate(start, start + len(self.wanted), 0.9)])]]


def settled(lang, target, wanted, name="it", tokens=(), **settings):
    method = Told(Settings(target_lang=lang, **settings))
    method.wanted, span = wanted, SourceSpan(ENTS, 0, name, "X", "", "", 0, len(name))
    original = Record(name, [0], [span], supplied=Supplied(target, tokens))
    [projection] = stages.project(stages.translate([original], method, method.translate), method)
    [placed] = projection.placed
    assert {placed.start, placed.end} <= {edge for token in projection.tokens for edge in token}
    return target[placed.start : placed.end]


@pytest.mark.parametrize(
    ("lang", "target", "wanted"),
    [
        ("de", "Das war 2019.", "2019"),
        ("tr", "Dün Ankara'da kaldık", "Ankara"),
        ("zu", "Ngihlala eGoli manje", "Goli"),
        ("ko", "그는 Google에서 일한다", "Google"),
        ("xh", "Uthetha ne-ANC ngoku", "ANC"),
    ],
)
def test_stops_and_affixes_stay_outside_unless_the_users_tokens_forbid(lang, target, wanted):
    assert settled(lang, target, wanted) == wanted
    whole = next(word for word in target.split() if wanted in word)
    tokens = [(target.index(word), target.index(word) + len(word)) for word in target.split()]
    assert settled(lang, target, whole, tokens=tokens) == whole


@pytest.mark.parametrize(
    ("lang", "target", "found", "name", "trimmed"),
    [
        ("de", "Er lebt in den USA", "in den USA", "the US", "USA"),
        ("de", "Die Schweiz gewann", "Die Schweiz", "Switzerland", "Schweiz"),
        ("fr", "Il aime l'Italie", "l'Italie", "Italy", "Italie"),
        ("es", "Vive en Los Angeles", "Los Angeles", "Los Angeles", "Los Angeles"),
        ("de", "Er kam vor drei Tagen", "drei Tagen", "three days", "drei Tagen"),
        ("de", "Sie will eine neue Bahn", "eine neue Bahn", "a new railway", "neue Bahn"),
        ("de", "Er sah sie", "sie", "her", "sie"),
    ],
)
def test_trim_strips_leading_function_words(lang, target, found, name, trimmed):
    assert settled(lang, target, found, name) == found
    assert settled(lang, target, found, name, trim=True) == trimmed


@pytest.mark.parametrize(
    ("fixed", "wanted"), [(False, ["Montag", "morgen"]), (True, ["Montagmorgen"] * 2)]
)
def test_two_spans_share_a_compound(fixed, wanted):
    target = "am Montagmorgen"
    pair = SentencePair(
        "on Monday morning", [(3, 9), (10, 17)], target, find_words(target), fixed=fixed
    )
    links = Links(pair.source_words, [(0, 2), (3, 9), (9, 15)], {"own": np.eye(3)})
    found = split_compounds(pair, [links], [NBest([Candidate(3, 15, 0.8)])] * 2)
    assert [target[slice(*each.candidates[0][:2])] for each in found] == wanted


@pytest.mark.parametrize(
    ("lang", "gap", "sentences"),
    [
        ("km", "", ["ខ្ញុំទៅផ្សារ។", "គាត់នៅផ្ទះ។"]),
        ("my", " ", ["သူ အိမ်မှာ ရှိတယ်။", "ကျွန်တော် ဈေးသွားတယ်။"]),
        ("bo", " ", ["ང་ཁྲོམ་ལ་འགྲོ།", "ཁོ་ནང་ལ་ཡོད།"]),
        ("ka", " ", ["მე ბაზარში მივდივარ.", "ის სახლშია."]),
        ("hy", " ", ["Ես գնում եմ շուկա։", "Նա տանն է:", "Լավ է։"]),
        ("am", "", ["ወደ ገበያ እሄዳለሁ።", "እሱ ቤት ነው፡፡", "ጥሩ ነው።"]),
    ],
)
def test_sentences_end_in_every_script(lang, gap, sentences):
    text = gap.join(sentences)
    assert [
        text[a:b] for a, b in split_sentences(text, boundaries_in(text, lang), [], size)
    ] == sentences


@pytest.mark.parametrize(
    ("lang", "translations"),
    [
        (
            "th",
            ["สะพานนี้สร้างขึ้นในปี 1987 และยังคงใช้งานอยู่", "ฝนตกหนักมาก", "รถไฟ 12 ขบวนมาถึงช้า เพราะน้ำท่วม"],
        ),
        ("lo", ["ຂົວນີ້ສ້າງຂຶ້ນໃນປີ 1987 ແລະຍັງໃຊ້ງານຢູ່", "ຝົນຕົກໜັກຫຼາຍ", "ລົດໄຟ 12 ຂະບວນມາຊ້າ ເພາະນ້ຳຖ້ວມ"]),
    ],
)
def test_sentences_are_paired_where_a_space_is_the_only_stop(lang, translations):
    source = "The bridge was built in 1987 and is still used. It rained hard. "
    source += "12 trains came late in the flood."
    target = " ".join(translations)
    sources = split_sentences(source, boundaries_in(source, "en"), [], size)
    paired = pair_with(source, sources, Supplied(target), lang, size)
    assert [target[slice(*each.target)] for each in paired] == translations


@pytest.mark.parametrize(
    ("text", "words"),
    [("午前 6 時 に", ["午前", "6", "時", "に"]), ("医 院 工 作", ["医 院", "工 作"])],
)
def test_a_space_ends_a_dictionary_word_unless_every_character_has_one(text, words):
    assert [text[a:b] for a, b in dictionary_words(text)] == words
