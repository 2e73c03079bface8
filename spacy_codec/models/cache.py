"""A disk cache for what is computed once for each model, such as its CTranslate2 conversion."""

import json
import shutil
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path

from filelock import FileLock

from ..errors import log
from ..files.writing import cache_folder

VERSION = 3
_CHECKSUMS = "checksums.json"


def cached_folder(name: str, fill: Callable[[Path], object]) -> Path:
    """Return a cache folder, calling `fill` under a lock if it is missing or damaged."""
    cache = cache_folder()
    folder, partial_folder = cache / f"{name}-v{VERSION}", cache / f"{name}.partial"
    if _is_intact(folder):
        return folder
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / f"{name}.lock"):
        if _is_intact(folder):
            return folder
        if folder.exists():
            log(f"{folder} is damaged, and will be made again.")
            shutil.rmtree(folder)
        try:
            partial_folder.mkdir(exist_ok=True)
            fill(partial_folder)
            (partial_folder / _CHECKSUMS).write_text(json.dumps(_checksums(partial_folder)))
            partial_folder.rename(folder)
        finally:
            shutil.rmtree(partial_folder, ignore_errors=True)
    return folder


def _is_intact(folder: Path) -> bool:
    with suppress(OSError, ValueError):
        return json.loads((folder / _CHECKSUMS).read_text()) == _checksums(folder)
    return False


def _checksums(folder: Path) -> dict[str, int]:
    sums = {}
    for path in set(folder.iterdir()) - {folder / _CHECKSUMS}:
        with path.open("rb") as file:
            blocks = iter(partial(file.read, 1 << 20), b"")
            sums[path.name] = reduce(lambda crc, block: zlib.crc32(block, crc), blocks, 0)
    return sums
