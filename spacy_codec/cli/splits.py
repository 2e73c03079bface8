"""`spacy-codec project` for a dataset of several splits."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import CodecError, log
from ..files.writing import refuse_overwriting
from ..settings import Settings
from .options import Files, Running, for_language

if TYPE_CHECKING:
    from ..runner import Job

SPLIT = "{split}"


def takes_splits(source: Path, output: Path, files: Files) -> bool:
    """Return whether the source is a dataset, and the output a folder or a name for each split."""
    from ..runner.splits import is_dataset

    return (names_dataset(output, files) or SPLIT in str(output)) and is_dataset(source)


def names_dataset(output: Path, files: Files) -> bool:
    """Return whether the output is a folder for a dataset. `ner-v1.2` and `ner.sw` are."""
    from ..formats import guess

    if files.sharded or files.output_format:
        return files.output_format == "datasets" and not files.sharded
    try:
        guess(output, writing=True)
    except CodecError:
        return output.suffix != ".gz"
    return output.is_dir()


def project_splits(
    job: "Callable[[Settings], Job]",
    by_language: Sequence[Settings],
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
    """Run a job on every split of a dataset, for each target language."""
    from ..runner.outputs import Group
    from ..runner.splits import DatasetFolder, as_split, opened

    is_whole = SPLIT not in str(output)
    folders = [for_language(each.target_lang, output) for each in by_language]
    refuse_overwriting([source], folders)
    if (report := files.report) and SPLIT not in str(report):
        report = report.with_stem(f"{report.stem}.{SPLIT}")
    with ExitStack() as stack:
        splits, tasks = stack.enter_context(opened(source, subset)), []
        if is_whole:
            files = replace(files, output_format=splits.format)

        def path_for(path: Path, split: str) -> Path:
            is_named = SPLIT in str(path)
            return Path(str(path).replace(SPLIT, split)) if is_named else splits.within(path, split)

        for settings, folder in zip(by_language, folders, strict=True):
            supplied = {split: onto and path_for(onto, split) for split in splits.paths}
            if onto and SPLIT not in str(onto):
                translation = opened(for_language(settings.target_lang, onto), None)
                supplied = {**stack.enter_context(translation).paths}
            for split in splits.paths.keys() - supplied.keys():
                raise CodecError(f"{onto} lacks the split {split}. --onto needs all of them.")
            fixed_parents = (parent for parent in folder.parents if SPLIT not in str(parent))
            group = (
                DatasetFolder(folder, splits) if is_whole else Group(folder, next(fixed_parents))
            )
            for split, path in splits.paths.items():
                split_files = replace(files, report=report and path_for(report, split))
                paths = path, path_for(group.name, split), supplied[split]
                task = split_files.task(
                    job(settings), *paths, onto_format, reuse and path_for(reuse, split)
                )
                tasks.append(as_split(task, split, group))
        running.run(tasks)
    for folder in folders if is_whole else ():
        log(f"{folder} is a dataset with the splits {', '.join(splits.paths)}, and a card.")
