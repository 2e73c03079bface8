"""The code that an export carries along: this package's own files that prediction imports."""

import ast
import io
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

LOADER, ARCHIVE = "standalone.py", "runtime.zip"
# What those files import, and so what an exported package installs.
REQUIREMENTS = ["spacy>=3.8,<4", "onnxruntime>=1.18", "tokenizers>=0.21,<1", "numpy", "srsly"]
REQUIREMENTS += ["regex", "icu4py", "anyascii"]

_ROOT = Path(__file__).parents[1]


def bundled_code() -> dict[str, bytes]:
    """Return the archive of the code, and the script that imports it, by their file names."""
    archive = io.BytesIO()
    with ZipFile(archive, "w") as file:
        for path in runtime_files():
            undated = ZipInfo(path.relative_to(_ROOT).as_posix())
            file.writestr(undated, path.read_bytes(), ZIP_DEFLATED)
    return {ARCHIVE: archive.getvalue(), LOADER: Path(__file__).with_name(LOADER).read_bytes()}


def runtime_files() -> list[Path]:
    """Return the component's module, all of ours that it imports, and their `__init__` files."""
    files = [_ROOT / "pipeline/inference.py"]
    for path in files:  # The list grows on the way.
        needed = {*_imported(path), path.with_name("__init__.py")} - {_ROOT / "__init__.py"}
        files += sorted(needed.difference(files))
    return files


def _imported(path: Path) -> Iterator[Path]:
    """Yield the files of the modules that a file imports relatively."""
    package = ".".join(path.relative_to(_ROOT.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level:
            name = resolve_name("." * node.level + (node.module or ""), package)
            base = _ROOT.parent.joinpath(*name.split("."))
            for module in (base, *(base / alias.name for alias in node.names)):
                yield from filter(Path.is_file, (module.with_suffix(".py"), module / "__init__.py"))
