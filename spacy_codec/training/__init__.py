"""Training a pipeline from files, choosing sentences to label, and fine-tuning a translator."""
