"""What is worked out once for a model and kept on disk."""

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
_SUMS = "checksums.json"


def cached_folder(name: str, fill: Callable[[Path], object]) -> Path:
    """Fill a folder once, even if several processes ask; and again if it has been damaged."""
    cache = cache_folder()
    folder, draft = cache / f"{name}-v{VERSION}", cache / f"{name}.partial"
    if _is_whole(folder):
        return folder
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / f"{name}.lock"):
        if _is_whole(folder):
            return folder
        if folder.exists():
            log(f"{folder} is damaged, and will be made again.")
            shutil.rmtree(folder)
        try:
            draft.mkdir(exist_ok=True)
            fill(draft)
            (draft / _SUMS).write_text(json.dumps(_checksums(draft)))
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return folder


def _is_whole(folder: Path) -> bool:
    with suppress(OSError, ValueError):
        return json.loads((folder / _SUMS).read_text()) == _checksums(folder)
    return False


def _checksums(folder: Path) -> dict[str, int]:
    sums = {}
    for path in set(folder.iterdir()) - {folder / _SUMS}:
        with path.open("rb") as file:
            blocks = iter(partial(file.read, 1 << 20), b"")
            sums[path.name] = reduce(lambda crc, block: zlib.crc32(block, crc), blocks, 0)
    return sums
