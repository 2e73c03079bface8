"""Each command's help is grouped, has a working example, and offers only flags that it takes."""

import re
import shlex
import subprocess
import sys

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from spacy_codec.cli import make_app

COMMANDS = get_command(make_app()).commands


def run(*arguments):
    return CliRunner().invoke(make_app(), arguments, catch_exceptions=False)


def flags_by_heading(text):
    parts = re.split(r"^(\w[\w ]+):$", text, flags=re.MULTILINE)[1:]
    flags = (re.findall(r"^  (--[\w-]+)", body, re.MULTILINE) for body in parts[1::2])
    return {heading: found for heading, found in zip(parts[::2], flags, strict=True) if found}


def unused_flags(text):
    return re.findall(r"--[\w-]+", " ".join(text.split()).partition("do not apply here")[2])


def test_project_shows_the_flags_of_a_first_run_on_top():
    text = run("project", "--help").stdout
    heading, first = next(iter(flags_by_heading(text).items()))
    assert heading == "Main options"
    assert first == [
        "--to",
        "--from",
        "--onto",
        "--nlp",
        "--model",
        "--report",
        "--limit",
        "--help",
    ]
    assert text.index("spacy-codec project en.conll") < text.index(heading)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_listed_once_in_a_short_group_and_the_examples_parse(name):
    text, command = run(name, "--help").stdout, COMMANDS[name]
    groups = flags_by_heading(text).values()
    taken = [option.opts[0] for option in command.params if option.param_type_name == "option"]
    listed = [*(flag for flags in groups for flag in flags), *unused_flags(text)]
    assert sorted(listed) == sorted([*taken, "--help"])
    assert max(map(len, groups)) <= 15
    for example in re.findall(rf"^ +spacy-codec {name} (.*)", text, re.MULTILINE):
        command.make_context(name, shlex.split(example))


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("calibrate", "--beams"),
        ("check", "--labels"),
        ("backtranslate", "--translations"),
        ("finetune", "--output-format"),
        ("annotate", "--word-links"),
    ],
)
def test_a_flag_that_a_command_has_no_use_for_is_not_offered(name, flag):
    text = run(name, "--help").stdout
    assert flag in unused_flags(text)
    assert not any(flag in flags for flags in flags_by_heading(text).values())


def test_spacys_command_shows_the_same_groups():
    command = [sys.executable, "-m", "spacy", "codec", "project", "--help"]
    text = subprocess.check_output(command, text=True)
    assert flags_by_heading(text) == flags_by_heading(run("project", "--help").stdout)
    assert "[required]" in text and "\\[" not in text
