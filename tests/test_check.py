import tiny
from typer.testing import CliRunner

from spacy_codec.cli import make_app
from spacy_codec.models.network import Network


def check(*arguments):
    return CliRunner().invoke(make_app(), ["check", *arguments], catch_exceptions=False)


def test_a_real_model_passes():
    result = check("--model", "google-t5/t5-small", "--to", "de", "--device", "cpu")
    assert result.exit_code == 0
    rows = dict(line.split(maxsplit=1) for line in result.stdout.split("\n\n")[0].splitlines())
    assert (rows["device"], rows["engine"]) == ("cpu", "ctranslate2")
    assert rows["precision"] in ("int8", "float32") and "warning" not in rows
    assert "transformers 5." in rows["versions"] and "German" in rows["prefixes"]
    assert "Britain -> Großbritannien" in result.stdout


def test_a_failed_check_is_shown_and_a_useless_model_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(Network, "logits", None)
    result = check("--model", tiny.build("nllb", tmp_path), "--to", "sw")
    assert "warning          The fast scorer does not reproduce" in result.stdout
    assert "encoder 'eng_Latn', decoder '</s> swh_Latn'" in result.stdout
    assert result.exit_code == 1 and "another --model" in result.stderr
