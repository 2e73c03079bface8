"""`spacy-codec convert`."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from ..errors import CodecError
from .options import Converting, named

if TYPE_CHECKING:
    from spacy.tokens import Doc


def convert(
    source: Annotated[Path, Argument(help="The file to read.")],
    output: Annotated[Path, Argument(help="The file to write. Its extension gives the format.")],
    *,
    lang: Annotated[str, named("For text with no tokens.", "LANG", "--lang", "--from")] = "xx",
    files: Converting,
) -> None:
    """Change a corpus's format, without translating it."""
    from .. import formats

    options = files.options()
    name = formats.guess(output, replace(options, format=files.output_format), writing=True)
    counts = {"written": 0, "skipped": 0}

    def skip(error: CodecError) -> None:
        counts["skipped"] += 1
        print(f"Skipped {error}", file=sys.stderr)

    def counted(docs: Iterable["Doc"]) -> Iterator["Doc"]:
        for doc in docs:
            counts["written"] += 1
            yield doc
        if not counts["written"]:
            raise CodecError(f"{source} has no valid records. Check the file and its --format.")

    docs = formats.read(source, lang, options, skip if files.skip_invalid else None)
    with replacing(output, source) as draft:
        formats.write(counted(docs), draft, replace(options, format=name))
    skipped = f", and skipped {counts['skipped']:,}" if counts["skipped"] else ""
    written = f"{counts['written']:,} record{'s' * (counts['written'] > 1)}"
    print(f"Wrote {written} to {output}{skipped}.", file=sys.stderr)


@contextmanager
def replacing(output: Path, *inputs: Path) -> Iterator[Path]:
    """A file to write, which takes the output's place only if all goes well."""
    is_full = output.is_dir() and any(output.iterdir())
    if is_full or any(output.resolve().is_relative_to(path.resolve()) for path in inputs):
        raise CodecError(
            f"{output} is a folder in use, or is or lies in the input. Name another file or folder."
        )
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".draft-", dir=output.parent) as stage:
        yield Path(stage, output.name)
        os.replace(Path(stage, output.name), output)
