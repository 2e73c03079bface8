"""`.spacy-codec`, beside the output: the translations of all runs on one source.

They outlast a run, so a change of policy, evidence or output format asks for none of them again.
"""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..files.writing import digest
from ..settings import Settings

FOLDER = ".spacy-codec"
_NUMBERED = f"{'[0-9]' * 6}.sqlite"


class Attempts:
    """A file of replies each. A restart has a new one, so it loses none until it gets a reply."""

    def __init__(self, source: Path, output: Path, routes: Sequence[Settings]) -> None:
        code = [Path(each.code).resolve() for each in routes if each.code]
        translators = [(each.translator or each.model, *each.route) for each in routes]
        whom = hashlib.sha256(json.dumps([translators, code], default=str).encode()).hexdigest()
        self.folder = output.parent.resolve() / FOLDER
        self._prefix = f"{hashlib.sha256(bytes(Path(source.name))).hexdigest()[:8]}{whom[:8]}"
        self._code = "".join(map(digest, code))
        self._finished_code = self.folder / f"{self._prefix}.code"

    def file(self, restart: bool, left_in: Path) -> Path:
        """The one to use. `left_in` is where a run of release 0.1 kept its own."""
        for old in sorted(left_in.glob(_NUMBERED)):
            self.folder.mkdir(exist_ok=True)
            old.replace(self._numbered(self._last() + 1))
        # Code that is edited after a failure has been mended. After a success, it says otherwise.
        marker = self._finished_code
        is_rewritten = marker.exists() and marker.read_text() != self._code
        if is_rewritten:
            for file in (*self._files(), marker):
                file.unlink()
        return self._numbered(self._last() + restart)

    def exist(self) -> bool:
        return bool(self._files())

    def finish(self) -> None:
        """After a run that had all its translations."""
        for file in self._files()[:-1]:
            file.unlink(missing_ok=True)
        if self._code:
            with suppress(FileNotFoundError):
                self._finished_code.write_text(self._code)

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob(f"{self._prefix}.{_NUMBERED}"))

    def _last(self) -> int:
        return max((int(file.suffixes[0][1:]) for file in self._files()), default=0)

    def _numbered(self, number: int) -> Path:
        return self.folder / f"{self._prefix}.{number:06}.sqlite"
