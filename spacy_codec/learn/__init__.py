"""Training and running one encoder with a head for each task. Nothing here imports spaCy."""
