"""How data that older releases stored becomes what today's code reads.

The module that owns a format checks its version, refuses a newer one, and calls a function here.
These functions work on plain data and files, so that every package can import them.
`tests/releases` has files that each release wrote.
"""

from .corrections import correction
from .docs import format_data, location_of_records, projection
from .ranker import ranker_weights
from .runs import (
    OLD_RUN_FILES,
    dataset_folder,
    manifest,
    reply_keys,
    shard,
    translation_caches,
    unfinished_run,
)
from .taggers import (
    PICKLED_CLASSES,
    Gazetteer,
    tagger_heads,
    tagger_schema,
    tested_files,
    training_checkpoint,
)

__all__ = [
    "OLD_RUN_FILES",
    "PICKLED_CLASSES",
    "Gazetteer",
    "correction",
    "dataset_folder",
    "format_data",
    "location_of_records",
    "manifest",
    "projection",
    "ranker_weights",
    "reply_keys",
    "shard",
    "tagger_heads",
    "tagger_schema",
    "tested_files",
    "training_checkpoint",
    "translation_caches",
    "unfinished_run",
]
