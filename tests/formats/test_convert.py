import pytest
from layout_samples import LINKS_ONLY

from spacy_codec import CodecError, formats
from spacy_codec.cli.convert import convert as command
from spacy_codec.cli.options import Converting
from spacy_codec.formats.table import Capability

BROKEN = "in O\nOslo B-LOC\n\nLima\n\nnow O\n"


def convert(source, output, **options):
    command(source, output, files=Converting(**options))


def test_a_failed_conversion_leaves_the_output_alone(save, tmp_path):
    source, output = save("in.conll", BROKEN), save("out.jsonl", "earlier")
    with pytest.raises(CodecError, match=r"in\.conll:4"):
        convert(source, output)
    assert output.read_text() == "earlier"
    assert sorted(tmp_path.iterdir()) == [source, output]


def test_skipped_records_are_listed(save, tmp_path, capsys):
    convert(save("in.conll", BROKEN), tmp_path / "out", skip_invalid=True, output_format="text")
    assert (tmp_path / "out").read_text() == "in Oslo\nnow\n"
    assert "in.conll:4" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("source", "output", "cause"),
    [
        ("in.conll", "in.conll", "Write elsewhere"),
        ("in.conll", "out.xyz", "gives no format"),
        ("absent.conll", "out.spacy", "no such file"),
        ("in.conll", "out.spacy", "no valid records"),
    ],
)
def test_bad_paths_are_refused(save, tmp_path, source, output, cause):
    save("in.conll", "\n")
    with pytest.raises(CodecError, match=cause):
        convert(tmp_path / source, tmp_path / output)


OWN_ONLY = {"squad", "mrqa", "oneie", "blocks"}  # They write only what was read as them.


@pytest.mark.parametrize("name", sorted(formats.FORMATS.keys() - OWN_ONLY - LINKS_ONLY))
def test_a_format_holds_what_the_table_says(load, tmp_path, name):
    spans = [{"start": 0, "end": 8, "label": "LOC"}, {"start": 4, "end": 8, "label": "CITY"}]
    format, docs = formats.FORMATS[name], load("in.jsonl", [{"text": "New York", "spans": spans}])
    lost = list(format.write(docs, tmp_path / "out", formats.Options(format=name)))
    assert 2 - len(lost) == len(format.stores & (Capability.SPANS | Capability.OVERLAPS))
