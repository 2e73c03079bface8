"""An exported network's stored form, and running it on ONNX Runtime, without torch."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from tokenizers import Tokenizer

from ..errors import CodecError
from . import schema as schemas
from .predictor import Predictor
from .schema import Schema
from .windows import Arrays, Subwords, Window, collate, collate_words, uncollate

# It covers all the files, the schema too. A new version needs a new `pipeline.inference.FACTORY`.
VERSION = 1
SETTINGS, NETWORK, TOKENIZER = "export.json", "model.onnx", "tokenizer.json"
BATCH_POSITIONS = 512  # A larger batch is no faster, as it does not fit in a core's cache.

Files = Mapping[str, bytes]


def stored(network: bytes, schema: Schema, subwords: Subwords) -> dict[str, bytes]:
    """Return the files of an export, by their names. `network` is in ONNX's format."""
    return {
        SETTINGS: json.dumps({"version": VERSION, "max_subwords": subwords.limit}).encode(),
        NETWORK: network,
        TOKENIZER: subwords.tokenizer.to_str().encode(),
        schemas.FILE: schema.to_bytes(),
    }


def open_export(files: Files, threads: int = 0) -> Predictor:
    """Return a predictor for the files that `stored` returned."""
    if json.loads(files.get(SETTINGS, "{}")).get("version", VERSION) > VERSION:
        raise CodecError("This pipeline was exported by a newer spacy-codec. Upgrade spacy-codec.")
    if absent := {SETTINGS, NETWORK, TOKENIZER, schemas.FILE} - files.keys():
        raise CodecError(f"This pipeline lacks its {min(absent)}. Copy or export it again.")
    schema = Schema.from_dict(json.loads(files[schemas.FILE]))
    limit = json.loads(files[SETTINGS])["max_subwords"]
    subwords = Subwords(Tokenizer.from_buffer(files[TOKENIZER]), limit, schema.lowercase)
    return Predictor(schema, subwords, OnnxBackend(files[NETWORK], subwords.second_type, threads))


class OnnxBackend:
    """Returns windows' logits, from an exported encoder or student.

    Only windows of equal length share a batch. Padding would change how sums are rounded, and so
    make a text's result depend on the other texts.
    """

    def __init__(self, network: bytes, second_type: int, threads: int) -> None:
        self.network, self.second_type = network, second_type
        session = new_session(network, threads)
        self._sessions = {os.getpid(): session}
        self._inputs = [given.name for given in session.get_inputs()]
        self._tasks = [output.name for output in session.get_outputs()]
        self._reads_words = "edges" in self._inputs

    def __call__(self, windows: Sequence[Window]) -> list[Arrays]:
        by_length = defaultdict(list)
        for index, window in enumerate(windows):
            by_length[len(window.all_edges if self._reads_words else window.ids)].append(index)
        outputs: dict[int, Arrays] = {}
        for length, indexes in by_length.items():
            size = max(BATCH_POSITIONS // length, 1)
            for batch in (indexes[at : at + size] for at in range(0, len(indexes), size)):
                outputs.update(zip(batch, self._run([windows[n] for n in batch]), strict=True))
        return [outputs[index] for index in range(len(windows))]

    def _run(self, windows: Sequence[Window]) -> list[Arrays]:
        if (process := os.getpid()) not in self._sessions:
            # A forked worker lacks its parent's threads, and shares the cores with other workers.
            self._sessions[process] = new_session(self.network, threads=1)
        arrays = (
            collate_words(windows) if self._reads_words else collate(windows, 0, self.second_type)
        )
        logits = self._sessions[process].run(None, {name: arrays[name] for name in self._inputs})
        return uncollate(dict(zip(self._tasks, logits, strict=True)), windows)


def new_session(network: bytes, threads: int) -> Any:
    """Load a network into ONNX Runtime, with its usage reports off."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read on importing.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Idle threads sleep.
    return onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
