"""Whatever kind of translator gave a reply, the same translation is taken out of it."""

import pytest

from spacy_codec.translate import Segment, Translation
from spacy_codec.translate.control.enforce import enforce_constraints, prepare_supplied
from spacy_codec.translate.translators.function import FunctionTranslator

TEXT, RIGHT = "Anna lives in Berlin.", "Anna wohnt in Berlin."
LANG_PAIR = ("en", "de")


def through_a_function(source, reply):
    translator = FunctionTranslator("own", lambda texts: [reply] * len(texts))
    return enforce_constraints([Segment(source)], translator, LANG_PAIR)[0]


@pytest.mark.parametrize(
    "wrapped",
    [
        "<think>\n\n</think>\n\n{}",
        "<think>The name stays.</think>{}",
        "The name stays.\n</think>\n{}",
        "Of course! In German, that is:\n\n{}",
        "Here is the translation: {}",
        "German: {}",
        "{}\n\nNote: names are unchanged.",
        "{}\n\nLet me know if you need anything else.",
        "```text\n{}\n```",
        "{}<|im_end|>",
        "<s>{}</s>",
        "<translation>{}</translation>",
        '"{}"',
        "**{}**",
        "`{}`",
        "**Translation:** {}",
        '{{"translation": "{}"}}',
        '["{}"]',
        "Anna lives in Berlin. -> {}",
    ],
)
def test_a_wrapping_is_taken_off(wrapped):
    reply = wrapped.format(RIGHT)
    assert through_a_function(TEXT, reply) == Translation(RIGHT)
    assert prepare_supplied(Segment(TEXT), reply, LANG_PAIR) == Translation(RIGHT, supplied=True)


@pytest.mark.parametrize("chatty", ["Sure! {}", "Gerne! {} Hope this helps!"])
def test_an_exclamation_that_the_source_lacks_is_taken_off(chatty):
    assert through_a_function(TEXT, chatty.format(RIGHT)) == Translation(RIGHT)


def test_an_escape_is_undone_unless_the_source_has_it():
    found = through_a_function("Tom and Anna say it is fine.", "Tom &amp; Anna sagen, es geht&#33;")
    assert found.text == "Tom & Anna sagen, es geht!"


@pytest.mark.parametrize(
    ("source", "reply"),
    [
        ('"Go home now."', "„Geh jetzt heim.“"),
        ("Note: it rains.", "Hinweis: Es regnet."),
        ('He said, "It is too late now."', "Er sagte: „Es ist zu spät.“"),
        ("Yes, I will come tomorrow.", "Ja! Ich werde morgen kommen."),
        ("The rate limit is high.", "Das Rate Limit ist hoch."),
        ("Wake me at 7", "Weck mich um 7:00"),
        ("Type &amp; into the form.", "Tippe &amp; in das Formular."),
        ("The tag <think> opens it.", "Das Tag <think> öffnet es."),
        ("Here is the translation: it rains.", "Hier ist die Übersetzung: Es regnet."),
    ],
)
def test_what_the_source_has_too_stays(source, reply):
    assert through_a_function(source, reply) == Translation(reply)


@pytest.mark.parametrize(
    ("reply", "flag"),
    [
        ("<think></think>", "empty_reply"),
        (None, "empty_reply"),
        ('{"error": "busy"}', "empty_reply"),
        ("Rate limit exceeded", "error_message"),
        ("503 Service Unavailable", "error_message"),
        ("<think>The verb that I want is", "cut_off"),
        ("I'm sorry, but I can't help with that.", "refused"),
        (f"Übersetzung: {RIGHT}", "chatty"),
        (f"{RIGHT} (Note: names stay.)", "chatty"),
        (f"{RIGHT} Ich hoffe, das hilft dir weiter, und frag mich gern noch mehr.", "chatty"),
    ],
)
def test_a_reply_with_no_clear_translation_fails(reply, flag):
    assert through_a_function(TEXT, reply) == Translation(TEXT, flag)


def test_a_placeholder_is_no_translation():
    assert (
        prepare_supplied(Segment("The children are playing outside."), "n/a", LANG_PAIR).flag
        == "too_short"
    )


@pytest.mark.parametrize(
    "stock", ["Ihr Kontingent ist seit {} Tagen erschöpft.", "Fehler (d{:x}e)"]
)
def test_one_reply_to_unlike_texts_fails(stock):
    texts = [
        "It rains all day in the hills.",
        "Prices rose again last month.",
        "Nobody came to see her off.",
    ]
    replies = map(stock.format, range(25, 99))
    translator = FunctionTranslator("own", lambda texts: [next(replies) for _ in texts], batch=9)
    assert {
        each.flag for each in enforce_constraints(list(map(Segment, texts)), translator, LANG_PAIR)
    } == {"repeated_reply"}
