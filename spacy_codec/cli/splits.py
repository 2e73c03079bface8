"""`spacy-codec project` for a dataset of several splits."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ..errors import CodecError, say
from ..files.writing import refuse_overwriting
from ..settings import Settings
from .options import Files, Running, for_language

SPLIT = "{split}"


def takes_splits(source: Path, output: Path, files: Files) -> bool:
    """Whether the source is a dataset, and the output a folder or a name for each split."""
    from ..corpus.splits import is_dataset

    is_folder = not (output.suffix or files.sharded) and files.output_format in (None, "datasets")
    return (is_folder or SPLIT in str(output)) and is_dataset(source)


def project_splits(
    source: Path,
    output: Path,
    subset: str | None,
    onto: Path | None,
    onto_format: str | None,
    reuse: Path | None,
    routes: Sequence[Settings],
    nlp: str | None,
    files: Files,
    running: Running,
) -> None:
    from ..corpus import ProjectJob
    from ..corpus.splits import is_dataset, opened, scratch_in

    is_whole = SPLIT not in str(output)
    folders = [for_language(each.target_lang, output) for each in routes]
    refuse_overwriting([source], folders)
    home = next(x for x in (folders[0], *folders[0].parents) if SPLIT not in str(x))
    with ExitStack() as stack:
        splits, tasks = stack.enter_context(opened(source, subset, scratch_in(home, "source"))), []
        for settings in routes:
            translated = {}
            if onto and SPLIT not in str(onto):
                if not is_dataset(path := for_language(settings.target_lang, onto)):
                    raise CodecError(f"--onto needs a dataset too, or {SPLIT} in its name.")
                scratch = scratch_in(home, f"onto-{settings.target_lang}")
                translated = dict(stack.enter_context(opened(path, None, scratch)).paths)
                for name in splits.paths.keys() - translated.keys():
                    raise CodecError(f"{path} lacks the split {name}. --onto needs all of them.")
            for name, path in splits.paths.items():
                own = replace(files, output_format=splits.format) if is_whole else files
                if report := files.report:
                    marked = (
                        report
                        if SPLIT in str(report)
                        else report.with_stem(f"{report.stem}.{SPLIT}")
                    )
                    own = replace(own, report=_for(name, marked))
                written, earlier = (
                    x and (_for(name, x) if SPLIT in str(x) else splits.within(x, name))
                    for x in (output, reuse)
                )
                supplied = translated.get(name) or (onto and _for(name, onto))
                job = ProjectJob(settings, nlp)
                tasks.append(own.task(job, path, written or output, supplied, onto_format, earlier))
        manifests, count = running.run(tasks), len(splits.paths)
    for number, folder in enumerate(folders) if is_whole else ():
        splits.finish(folder, manifests[number * count :][:count])
        say(f"{folder} is a dataset with the splits {', '.join(splits.paths)}, and a card.")


def _for(split: str, path: Path) -> Path:
    return Path(str(path).replace(SPLIT, split))
