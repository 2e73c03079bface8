"""Layouts: where a record has its text, spans and relations, in any of the `containers`.

A layout is read in one of two ways. A *dialect* has code of its own, as `hf`, `offsets` (Prodigy
and doccano) and `labelstudio` do. Any other layout is described by a `Schema`, which `generic`
reads and writes. A schema is a row of `layouts.yml`, the value of `--layout`, or inferred from a
file's first records by `detect`. `dialects` passes each record to the right reader and writer.
"""
