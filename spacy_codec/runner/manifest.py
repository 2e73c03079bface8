"""The manifest: what a run was asked to do, and what it wrote."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from .. import __version__, migrations
from ..errors import CodecError
from ..files.privacy import public_name, without_paths
from ..settings import Settings

FORMAT_VERSION = 2
_REVISIONS = {"model": "revision", "encoder": "encoder_revision", "back_model": "back_revision"}

Json = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The content of `OUTPUT.manifest.json`.

    The fields up to `models` are the run's *plan*, which is known before the work starts. The
    journal keeps the plan, to tell whether a later command may resume the run.
    """

    versions: dict[str, str] = field(default_factory=lambda: {"spacy-codec": __version__})
    settings: Json = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)  # The files that were read, by role.
    checksums: dict[str, str] = field(default_factory=dict)  # Of those, and of local models.
    models: Json = field(default_factory=dict)

    fingerprint: str = ""  # The plan's `digest`, by which a finished output is recognised.
    begun_with: dict[str, str] = field(default_factory=dict)  # The `versions`, if they changed.
    counts: Json = field(default_factory=dict)
    marked: bool = False  # Whether each record has a field that lists its failures.
    audits: list[Json] = field(default_factory=list)  # The precision that reviewers measured.
    disputed: list[Json] = field(default_factory=list)  # The sentences that they disagree on.
    written: dict[str, str] = field(default_factory=dict)  # The checksum of each output file.

    @classmethod
    def read(cls, path: Path) -> Self:
        """Return the manifest in a file, or an empty one if the file is missing or damaged."""
        data = read_json(path)
        if data.get("format_version", 1) > FORMAT_VERSION:
            raise CodecError(f"{path} is from a newer spacy-codec. Upgrade spacy-codec.")
        return cls.from_dict(data)

    @classmethod
    def from_dict(cls, data: Json) -> Self:
        data = migrations.manifest(data)
        return cls(**{each.name: data[each.name] for each in fields(cls) if each.name in data})

    def to_dict(self) -> Json:
        first_audit = self.audits[0] if self.audits else None
        return {"format_version": FORMAT_VERSION, **asdict(self), "audit": first_audit}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2) + "\n"

    def shareable(self) -> Self:
        """Return a copy in which each absolute path is replaced by its last name."""
        checksums: dict[str, str] = {}
        for path, checksum in self.checksums.items():
            name = public_name(path)
            checksums[f"{name} ({len(checksums)})" if name in checksums else name] = checksum
        return replace(
            self,
            settings=without_paths(self.settings),
            inputs={public_name(role): public_name(path) for role, path in self.inputs.items()},
            checksums=checksums,
            models=without_paths(self.models),
        )

    def digest(self) -> str:
        """Return a hash of the plan."""
        own = self.shareable()
        plan = [FORMAT_VERSION, own.versions, own.settings, own.inputs, own.checksums, own.models]
        return hashlib.sha256(json.dumps(plan, sort_keys=True).encode()).hexdigest()

    def changes_since(self, begun: "Manifest") -> dict[str, str]:
        """Describe how this plan differs from an unfinished run's, by names like `settings.seed`.

        Library versions do not count. Nor do settings and facts about models that only one of the
        two plans has, since a later release may have added or removed those.
        """
        old, new, defaults = begun.shareable(), self.shareable(), asdict(Settings())
        settings = {name: old.settings.get(name, defaults.get(name)) for name in new.settings}
        models = {name: old.models.get(name, value) for name, value in new.models.items()}
        return {
            **dict(_changes(settings, new.settings, "settings")),
            **dict(_changes(old.checksums, new.checksums, "checksums")),
            **dict(_changes(models, new.models, "models")),
        }

    @property
    def kind(self) -> str:
        """What the output is called in messages, and in the ledger of written files."""
        return "corrected corpus" if "corrections" in self.settings else "corpus"


def commits_in(models: Json) -> dict[str, str]:
    """Return the revision of each model in a manifest's `models`, by the model's name."""
    commits = {models[name]: models[key] for name, key in _REVISIONS.items() if key in models}
    translator, _, commit = models.get("translator", "").rpartition(" ")
    return commits | ({translator: commit} if translator else {})


def read_json(path: Path) -> Json:
    """Return the JSON object in a file, or an empty one if the file is missing or damaged."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}


def as_json(value: Any) -> Any:
    """Return a value as it would be read back from a manifest, so that the two compare equal."""
    return json.loads(json.dumps(value, default=str))


def _changes(old: Any, new: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from _changes(old.get(key), new.get(key), f"{name}.{key}")
    elif old != new and name.startswith("checksums."):
        yield name, f"the content of {name.removeprefix('checksums.')} is different"
    elif name.endswith(".label_names") and (new or [])[: len(old or [])] == (old or []):
        return  # Names that are added at the end change no tag that has been read.
    elif old != new and not (old is None and new is False):  # A switch that is new, and off.
        yield name, f"{name} was {old!r} and is now {new!r}"
