"""The translation cache, `.spacy-codec`, which serves all the runs that write to one folder.

A translator and language pair have one SQLite file, in which each sentence is found by its text.
`--code` and a local model count by their content too. So no file name, folder, policy, aligner or
output format makes a run pay for a translation again.
"""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from .. import migrations
from ..files.privacy import make_private
from ..files.writing import digest
from ..translate.cache import merge
from .jobs import Job

FOLDER = ".spacy-codec"


class TranslationCache:
    """The cache files of one output. `home` is the folder that has the cache's folder."""

    def __init__(self, job: Job, output: Path, home: Path) -> None:
        self.folder = home.resolve() / FOLDER
        directions, local = job.directions(), job.files()
        self._code = [Path(settings.code) for settings in directions if settings.code]
        self._code_digest = "".join(map(digest, self._code))
        self._translators = [
            (each.translator or each.model, *each.lang_pair) for each in directions
        ]
        # Local models share a file, in which each model's translations are keyed by its content.
        self._translator = _hash(
            [("" if Path(name) in local else name, *pair) for name, *pair in self._translators]
        )
        self._main = self.folder / f"{self._translator}-{_hash(self._code_digest)}.sqlite"
        # This marker holds the code's file name, until the code has had a run with no failure.
        self._untried = self._main.with_suffix(".untried")
        # A restart has a file of its own, so the older translations last until it succeeds.
        own_name = os.path.relpath(output, home)
        self._restarted = self.folder / f"{self._translator}.restart-{_hash(own_name)}.sqlite"

    def adopt(self, partial: Path) -> None:
        """Take over the translations of older releases, and of code that failed and was edited.

        partial: The folder of the output's unfinished run.
        """
        is_new = not self._main.exists()
        if self.folder.exists():
            make_private(self.folder)
        migrations.translation_caches(
            self._main, partial, self._translators, self._code, self._code_digest, merge
        )
        if is_new and self._code:
            names = ascii([path.name for path in self._code])
            for marker in self.folder.glob(f"{self._translator}-*.untried"):
                if marker != self._untried and marker.read_text() == names:
                    self._take(marker.with_suffix(".sqlite"))
                    marker.unlink()
            make_private(self.folder)
            self._untried.write_text(names)

    def exists(self) -> bool:
        return self._main.exists() or self._restarted.exists()

    def file(self, restart: bool) -> Path:
        """Return the file that the run should use."""
        if restart:
            self._take(self._restarted)
        return self._restarted if restart or self._restarted.exists() else self._main

    def finish(self, has_all: bool) -> None:
        """Note that a run succeeded. `has_all` is whether every sentence got its translation."""
        self._take(self._restarted)
        if has_all:
            self._untried.unlink(missing_ok=True)

    def _take(self, file: Path) -> None:
        """Move a file's translations into the main file, if it exists."""
        if file.exists():
            merge(file, self._main)
            file.unlink()


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]
