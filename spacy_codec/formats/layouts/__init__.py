"""Where a record has its text and spans, whichever of the `containers` holds it."""
