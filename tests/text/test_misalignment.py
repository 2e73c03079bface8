import random
from pathlib import Path

import invented
import pytest
from typer.testing import CliRunner

from spacy_codec.cli import make_app
from spacy_codec.text.misalignment import MisalignmentDetector


def texts(count, seed):
    """Lines of one to four clauses, which share no spelling with their translations."""
    draw = random.Random(seed)
    lines = [list(invented.corpus(draw.randint(1, 4), draw.random())) for _ in range(count)]
    return [[", ".join(clause[side] for clause in line) for line in lines] for side in (0, 1)]


def first_misalignment(sources, targets):
    detector = MisalignmentDetector()
    for number, pair in enumerate(zip(sources, targets, strict=False), 1):
        detector.add(number, *pair)
    return detector.first()


@pytest.mark.parametrize("seed", range(6))
def test_missing_lines_are_found_and_whole_files_pass(seed):
    sides, side, missing = texts(300, seed), seed % 2, 1 + seed % 3
    assert first_misalignment(*sides) is None
    del sides[side][120 : 120 + missing]
    misalignment = first_misalignment(*sides)
    assert abs(misalignment.number - 121) <= 4 and misalignment.shift == (
        -missing if side else missing
    )


def test_a_run_stops_at_files_that_have_slipped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sources, targets = texts(60, 0)
    Path("en.jsonl").write_text("".join(f'{{"text": "{text}", "spans": []}}\n' for text in sources))
    line = "project en.jsonl out.jsonl --to luo --onto luo.txt --evidence lexicon".split()  # noqa: SIM905
    for last, message in (
        ([], "They part at about record 2"),
        (["баба"], "luo.txt seems to lack 1"),
    ):
        Path("luo.txt").write_text("\n".join(targets[:22] + targets[23:] + last), "utf-8")
        result = CliRunner().invoke(make_app(), line)
        assert result.exit_code == 1 and message in result.stderr and "record 2" in result.stderr
        assert not Path("out.jsonl").exists()
    assert CliRunner().invoke(make_app(), [*line, "--no-order-check"]).exit_code == 0
