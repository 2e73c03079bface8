import textwrap

import pytest

PROSE = (
    "The ferry left the harbour an hour late, because the captain wanted to wait for the fog to "
    "lift. Nobody on board complained about it. Most of the passengers had made the crossing many "
    "times before, and they had brought books and flasks of tea."
)
WRAPPED = f"\n{textwrap.fill(PROSE, 50)}\n \n\n{textwrap.fill(PROSE, 50, initial_indent='  ')}"


def test_paragraphs_come_back_as_paragraphs(load, dump):
    docs = load("in.txt", WRAPPED.replace("\n", "\r\n"), format="paragraphs")
    assert [doc.text for doc in docs] == [PROSE, PROSE]
    assert dump(docs, "out.txt") == f"{PROSE}\n\n{PROSE}\n"
    assert dump(docs, "out.txt", format="text") == f"{PROSE}\n{PROSE}\n"


def test_a_blank_line_within_a_record_does_not_part_it(load, dump):
    docs = load("in.jsonl", [{"text": "One.\n\nTwo."}, {"text": "Three."}])
    assert dump(docs, "out.txt", format="paragraphs") == "One.\nTwo.\n\nThree.\n"


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        ("渡船晚了一个\n小时。\n“好”\n他说", "渡船晚了一个小时。“好”他说"),
        ("เรือออกจากท่\nาช้า", "เรือออกจากท่าช้า"),
        ("배가 늦게\n떠났다", "배가 늦게 떠났다"),
        ("a well-\nknown har\xad\nbour -\nor not", "a well-known harbour - or not"),
        ("Bring:\n- a warm\n  coat\n- tea", "Bring:\n- a warm coat\n- tea"),
        ("It left on May\n12. We stayed.", "It left on May 12. We stayed."),
    ],
)
def test_lines_are_joined_as_their_script_needs(load, lines, text):
    assert [doc.text for doc in load("in.txt", lines, format="paragraphs")] == [text]


def test_wrapped_text_read_by_line_gives_one_warning(load, caplog):
    load("told.txt", WRAPPED, format="text")
    load("sentences.txt", PROSE.replace(". ", ".\n") + "\nThey sat down.\nThey read.")
    load("requests.txt", "wake me up at seven please\nturn the kitchen lights off\n" * 5)
    assert not caplog.messages
    assert len(load("in.txt", WRAPPED)) == len(load("in.txt", WRAPPED)) > 10
    (warning,) = caplog.messages
    assert "in.txt" in warning and "--format paragraphs" in warning
