"""Damaging files at random. For a long run: python tests/damage.py SECONDS [SAMPLE...]"""

import json
import logging
import random
import re
import resource
import shutil
import sys
import tempfile
import time
import warnings
from functools import cache
from pathlib import Path

import layout_samples
import samples

from spacy_codec import CodecError, formats

_ANSWER = {"id": "q", "question": "Who?", "answers": [{"text": "Ada Obi", "answer_start": 0}]}
_MENTION = {"id": "m", "start": 0, "end": 2, "entity_type": "PER"}
_EVENT = {"id": "e", "trigger": {"start": 2, "end": 3}, "arguments": [{"entity_id": "m"}]}
_LINKED = {
    "squad.json": {"data": [{"paragraphs": [{"context": samples.TEXT, "qas": [_ANSWER]}]}]},
    "oneie.json": {
        "tokens": samples.WORDS,
        "entity_mentions": [_MENTION],
        "event_mentions": [_EVENT],
    },
}
_BINARY = {"a.spacy": None, "a.parquet": "hf", "a.xlsx": "hf", "a.jsonl.gz": None}
SAMPLES = [*samples.NAMES, *_LINKED, *_BINARY, *(f"layout-{x}" for x in layout_samples.FILES)]
JUNK = [
    *(bytes([b]) for b in b"\n\t\r \"'#,;-:[]{}()|/=*&0\x00\xff"),
    *(b"null", b"[]", b"{}", b"[[]]", b'""', b"-1", b"1e999", b"true", b"9" * 30, b"B-", b""),
    *("🎉".encode(), b"\n\n", b"[" * 2000),
]
_VALUE = re.compile(rb'"[^"]*"|\d+|\[[^][]*\]|\{[^{}]*\}|[^\s,]+')


@cache
def clean(name):
    if content := layout_samples.FILES.get(name.partition("layout-")[2]):
        lines = content if isinstance(content, list) else [content]
        return {
            name: "".join(x if type(x) is str else f"{json.dumps(x)}\n" for x in lines).encode()
        }
    if name in _LINKED:
        return {name: json.dumps(_LINKED[name]).encode()}
    if name not in _BINARY:
        return {path: text.encode() for path, text in samples.files_of(name).items()}
    with tempfile.TemporaryDirectory() as folder:
        docs = formats.read(samples.save("prodigy.jsonl", Path(folder)), "xx")
        formats.write(docs, Path(folder, name), formats.Options(format=_BINARY[name]))
        return {name: Path(folder, name).read_bytes()}


def damaged(data, rng):
    """A few bytes or one whole value give way to junk, or to another piece of the file."""
    at, other = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
    value = _VALUE.search(data, at) if rng.random() < 0.5 else None
    start, end = value.span() if value else (at, at + rng.randrange(4))
    new = rng.choice(JUNK) if rng.random() < 0.8 else data[other : other + rng.randrange(40)]
    return data[:start] + new + data[end:]


def is_read(name, folder, rng):
    """Whether a damaged copy is read. Then it must be written, or else refused plainly."""
    files = dict(clean(name))
    for path in rng.choices(list(files), k=rng.randint(1, 3)):
        files[path] = damaged(files[path], rng)
    for path, data in files.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_bytes(data)
    try:
        docs = list(formats.read(folder / name, "xx"))
    except CodecError as error:
        assert str(error).startswith(str(folder / name)), error
        return False
    shutil.rmtree(again := folder / "again", ignore_errors=True)
    again.mkdir()
    options = formats.Options(format=None if "." in name else name)
    formats.write(docs, again / "copy.spacy")
    formats.write(formats.read(again / "copy.spacy", "xx"), again / name, options)
    return True


def main(seconds, *names):
    warnings.simplefilter("ignore"), logging.disable(logging.WARNING)
    failures = {}
    for name in names or SAMPLES:
        stop, seed, slowest = time.monotonic() + float(seconds), 0, 0
        with tempfile.TemporaryDirectory() as folder:
            while (start := time.monotonic()) < stop:
                try:
                    is_read(name, Path(folder), random.Random(seed := seed + 1))
                except Exception as error:
                    frame = error.__traceback__
                    while (
                        frame.tb_next
                        and "site-packages" not in frame.tb_next.tb_frame.f_code.co_filename
                    ):
                        frame = frame.tb_next
                    where = f"{frame.tb_frame.f_code.co_filename}:{frame.tb_lineno}"
                    failures.setdefault(where, f"{name}, seed {seed}: {error!r:.200}")
                slowest = max(slowest, time.monotonic() - start)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"{name}: {seed:,} files, the slowest {slowest:.2f} s, peak {peak:.2f} GB", flush=True
        )
    sys.exit("\n".join(f"{where} {what}" for where, what in failures.items()) or 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
