import pytest
import spacy

from spacy_codec import CodecError
from spacy_codec.records.record import TRANSLATED_APART
from spacy_codec.translate import Constraint, Segment, Translation
from spacy_codec.translate.joint import join, split


@pytest.mark.parametrize(
    ("sources", "translation", "parts"),
    [
        (["It rains.", "Is it wet?"], "Es regnet / Ist es nass?", ["Es regnet.", "Ist es nass?"]),
        (["it rains", "It is wet."], "es regnet/Es ist nass.", ["es regnet", "Es ist nass."]),
        (["At 5 km/h.", "Slow."], "Mit 5 km/h / Langsam.", ["Mit 5 km/h.", "Langsam."]),
        (["It rains.", "It is wet."], "下雨了/很湿。", ["下雨了。", "很湿。"]),
        (["It rains.", "It is wet."], "Es regnet und ist nass.", None),
        (["It rains.", "It is wet."], "/ Es ist nass.", None),
        # The count agrees, but the first field was cut in two and the second left out.
        (
            ["It rained all day in the hills, and all night in the town.", "So?"],
            "In den Hügeln regnete es tagsüber / In der Stadt regnete es die ganze Nacht.",
            None,
        ),
    ],
)
def test_a_translation_is_split_only_where_that_is_safe(sources, translation, parts):
    found = split(list(map(Segment, sources)), Translation(translation), "/")
    assert found == (parts and list(map(Translation, parts)))


def test_constraints_follow_their_text_into_the_parts():
    sources = [Segment("Ask Ada.", (Constraint(4, 7),)), Segment("Bob Inc.", (Constraint(0, 8),))]
    joined = join(sources, "/")
    assert joined == Segment("Ask Ada / Bob Inc.", (Constraint(4, 7), Constraint(10, 18)))
    whole = Translation("frag Ada / Bob Inc.", constraints=(Constraint(5, 8), Constraint(11, 19)))
    assert split(sources, whole, "/") == [
        Translation("Frag Ada.", constraints=(Constraint(5, 8),)),
        Translation("Bob Inc.", constraints=(Constraint(0, 8),)),
    ]


def projector(**config):
    nlp = spacy.blank("en")
    nlp.add_pipe("codec_projector", config={"model": "google-t5/t5-small", "joint": True, **config})
    return nlp


def test_fields_go_to_the_model_as_one_text_and_spans_are_still_placed():
    nlp = projector(beams=1)
    translator, seen = nlp.get_pipe("codec_projector").translator, []
    translate = translator.backend
    translator.backend = lambda texts, *lang_pair: (
        seen.extend(texts) or translate(texts, *lang_pair)
    )
    doc = nlp.make_doc("Anna lives in Germany.")
    doc.ents = [doc.char_span(14, 21, "LOC")]
    doc._.codec_fields = {"hypothesis": "She has a house."}
    target = nlp(doc)._.projected
    assert seen == ["Anna lives in Germany / She has a house."]
    assert target.text == "Anna lebt in Deutschland." and target.ents[0].text == "Deutschland"
    assert target._.codec_fields == {"hypothesis": "Sie hat ein Haus."}
    assert not target._.codec_flags


def test_a_record_too_long_to_go_together_is_translated_apart_and_flagged():
    nlp = projector(beams=1)
    doc = nlp.make_doc("The house is small. " * 60)
    doc._.codec_fields = {"question": "Is the house small?"}
    target = nlp(doc)._.projected
    assert target.text.count("Haus") == 60 and "Haus" in target._.codec_fields["question"]
    assert [flag["reason"] for flag in target._.codec_flags] == [TRANSLATED_APART]


def test_markers_cannot_translate_jointly():
    with pytest.raises(CodecError, match="jointly"):
        projector(method="markers")
