"""`.spacy-codec`, beside the output: the translations of all the runs there, by their content.

A translator and language pair have one SQLite file, in which each sentence is found by its text.
`--code` and a local model count by their content too. So no file name, folder, policy, aligner or
output format makes a run pay for a translation again.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..files.privacy import make_private
from ..files.writing import digest
from ..translate.cache import merge
from .jobs import Job

FOLDER = ".spacy-codec"
_NUMBERED = f"{'[0-9]' * 6}.sqlite"  # Releases before 0.3 began a new file at each restart.


class TranslationCache:
    """The cache files of one output. `home` is the folder that has the cache's folder."""

    def __init__(self, job: Job, output: Path, home: Path) -> None:
        self.folder = home.resolve() / FOLDER
        routes, local = job.routes(), job.files()
        self._code = [Path(route.code) for route in routes if route.code]
        self._code_digest = "".join(map(digest, self._code))
        self._translators = [(each.translator or each.model, *each.lang_pair) for each in routes]
        # The replies of a model in a folder are told apart by its content, within the file.
        self._translator = _hash(
            [("" if Path(name) in local else name, *pair) for name, *pair in self._translators]
        )
        self._main = self.folder / f"{self._translator}-{_hash(self._code_digest)}.sqlite"
        # It is there until this code has had a run with no failure, and has the code's file name.
        self._untried = self._main.with_suffix(".untried")
        # A restart has a file of its own, so the older translations last until it succeeds.
        own_name = os.path.relpath(output, home)
        self._restarted = self.folder / f"{self._translator}.restart-{_hash(own_name)}.sqlite"

    def adopt(self, left_in: Path) -> None:
        """Take over what older releases kept, and the replies of code that failed and was edited.

        left_in: Where an unfinished run of release 0.1 kept its replies.
        """
        is_new = not self._main.exists()
        if self.folder.exists():
            make_private(self.folder)
        self._adopt_older(is_new)
        self._take(sorted(left_in.glob(_NUMBERED)))
        if is_new and self._code:
            names = ascii([path.name for path in self._code])
            for marker in self.folder.glob(f"{self._translator}-*.untried"):
                if marker != self._untried and marker.read_text() == names:
                    self._take([marker.with_suffix(".sqlite")])
                    marker.unlink()
            make_private(self.folder)
            self._untried.write_text(names)

    def exists(self) -> bool:
        return self._main.exists() or self._restarted.exists()

    def file(self, restart: bool) -> Path:
        """Return the file that the run should use."""
        if restart:
            self._take([self._restarted])
        return self._restarted if restart or self._restarted.exists() else self._main

    def finish(self, has_all: bool) -> None:
        """Note that a run succeeded. `has_all` is whether every sentence got its translation."""
        self._take([self._restarted])
        if has_all:
            self._untried.unlink(missing_ok=True)

    def _take(self, attempts: Iterable[Path]) -> None:
        """Move the replies of the last of these files into the main one, and delete them all."""
        if found := [file for file in attempts if file.exists()]:
            merge(found[-1], self._main)
        for file in found:
            file.unlink()

    def _adopt_older(self, is_new: bool) -> None:
        """Release 0.2 named its files by the input, the translator, and the path of the code.

        Beside them, NAME.code has the digest of the code, once that has succeeded.
        """
        by_name: dict[Path, list[Path]] = {}
        for file in sorted(self.folder.rglob(f"*.{_NUMBERED}")):
            by_name.setdefault(file.with_suffix("").with_suffix(".code"), []).append(file)
        usable = {
            marker: files
            for marker, files in by_name.items()
            if not marker.exists() or marker.read_text() == self._code_digest
        }
        ending = _hash([self._translators, [str(path.resolve()) for path in self._code]])[:8]
        own = [marker for marker in usable if marker.stem.endswith(ending)]
        for marker in own:
            self._take(usable[marker])
            marker.unlink(missing_ok=True)
        if is_new and self._code and not own:
            # The code has moved, so any of them may be its own. A reply's key names its translator.
            for files in usable.values():
                merge(files[-1], self._main)


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]
