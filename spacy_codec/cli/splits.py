"""`spacy-codec project` for a dataset of several splits."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import CodecError, say
from ..files.writing import refuse_overwriting
from ..settings import Settings
from .options import Files, Running, for_language

if TYPE_CHECKING:
    from ..corpus import Job

SPLIT = "{split}"


def takes_splits(source: Path, output: Path, files: Files) -> bool:
    """Whether the source is a dataset, and the output a folder or a name for each split."""
    from ..corpus.splits import is_dataset

    is_folder = not (output.suffix or files.sharded) and files.output_format in (None, "datasets")
    return (is_folder or SPLIT in str(output)) and is_dataset(source)


def project_splits(
    job: "Callable[[Settings], Job]",
    routes: Sequence[Settings],
    source: Path,
    output: Path,
    files: Files,
    running: Running,
    *,
    subset: str | None,
    onto: Path | None,
    onto_format: str | None,
    reuse: Path | None,
) -> None:
    from ..corpus.splits import opened

    is_whole = SPLIT not in str(output)
    folders = [for_language(each.target_lang, output) for each in routes]
    refuse_overwriting([source], folders)
    home = next(x for x in (folders[0], *folders[0].parents) if SPLIT not in str(x))
    if (report := files.report) and SPLIT not in str(report):
        report = report.with_stem(f"{report.stem}.{SPLIT}")
    with ExitStack() as stack:
        splits, tasks = stack.enter_context(opened(source, subset, home, "source")), []
        if is_whole:
            files = replace(files, output_format=splits.format)

        def place(path: Path, split: str) -> Path:
            is_named = SPLIT in str(path)
            return Path(str(path).replace(SPLIT, split)) if is_named else splits.within(path, split)

        for settings in routes:
            lang, supplied = (
                settings.target_lang,
                {x: onto and place(onto, x) for x in splits.paths},
            )
            if onto and SPLIT not in str(onto):
                translation = opened(for_language(lang, onto), None, home, f"onto-{lang}")
                supplied = {**stack.enter_context(translation).paths}
            for split, path in splits.paths.items():
                if split not in supplied:
                    raise CodecError(f"{onto} lacks the split {split}. --onto needs all of them.")
                own = replace(files, report=report and place(report, split))
                paths = path, place(output, split), supplied[split]
                tasks.append(
                    own.task(job(settings), *paths, onto_format, reuse and place(reuse, split))
                )
        manifests, count = running.run(tasks), len(splits.paths)
    for number, folder in enumerate(folders) if is_whole else ():
        splits.finish(folder, manifests[number * count :][:count])
        say(f"{folder} is a dataset with the splits {', '.join(splits.paths)}, and a card.")
