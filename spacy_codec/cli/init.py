"""`spacy-codec init`: copies the repository's spaCy project, without its repository-only parts."""

import json
import re
import shlex
import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument

from ..errors import CodecError, log
from .options import named

_PACKAGE = Path(__file__).parents[1]
_REPOSITORY_ONLY = re.compile(r"^ *# <repository>\n.*?# </repository>\n", re.MULTILINE | re.DOTALL)
_BY_CHARACTER = """
# The language is written without spaces, so each character is a token.
[nlp.tokenizer]
@tokenizers = "spacy.zh.ChineseTokenizer"
segmenter = "char"
"""


def init(
    folder: Annotated[Path, Argument(help="A new or empty folder.")],
    *,
    to: Annotated[str, named("The language to train a tagger for.", "LANG")],
    model: Annotated[str | None, named("The translation model, if not NLLB-200.")] = None,
    back_model: Annotated[str | None, named("Another model for translating to English.")] = None,
) -> None:
    """Start a project that trains a tagger: workflows, configs and samples.

    \b
    Example:
      spacy-codec init my-tagger --to de
    """
    from .. import languages
    from ..settings import NLLB
    from ..text.words import UNSPACED_SCRIPTS

    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise CodecError(
            f"{folder} is not an empty folder, so it is left as it is. Name a new one."
        )
    # A wheel has a copy, which setup.py makes. An editable install lies in the repository.
    template = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parent
    is_unspaced = set(languages.scripts(to)) & set(UNSPACED_SCRIPTS)
    variables = {
        "to": to,
        "test": _sample(template, to, "test.jsonl"),
        "translation": _sample(template, to, "parallel.txt"),
        "model": _absolute(model or NLLB),
        "back_model": _absolute(back_model or model or NLLB),
    }
    project = _REPOSITORY_ONLY.sub("", (template / "project.yml").read_text("utf-8"))
    for name, value in variables.items():
        project = _with_variable(project, name, value)
    named_files = {Path(path) for path in re.findall(r"project/[\w/.-]+\w", project)}
    for path in (path for path in named_files if (template / path).is_file()):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(template / path, folder / path)
        if is_unspaced and path.suffix == ".cfg":
            with (folder / path).open("a", encoding="utf-8") as config:
                config.write(_BY_CHARACTER)
    (folder / "project.yml").write_text(project, encoding="utf-8")
    log(
        f"Wrote a project for {languages.name(to)}. Try it on its samples, then name your own "
        f"files in {folder / 'project.yml'}:\n  cd {shlex.quote(str(folder))}\n"
        "  pip install build\n"
        "  python -m spacy project run translate-train   # Or another workflow, such as every-route"
    )


def _sample(template: Path, lang: str, name: str) -> str:
    """Return a bundled sample's path, or else the path at which the workflows will make one."""
    from ..languages import short

    bundled = f"project/samples/{short(lang)}-{name}"
    return bundled if (template / bundled).exists() else f"output/stand-ins/{name}"


def _absolute(model: str) -> str:
    """Make a local model's path absolute, as the project's commands run in its own folder."""
    return Path(model).resolve().as_posix() if Path(model).exists() else model


def _with_variable(project: str, name: str, value: str) -> str:
    line = re.compile(rf"^(    {name}: )\S+", re.MULTILINE)
    return line.sub(lambda found: found[1] + json.dumps(value, ensure_ascii=False), project, 1)
