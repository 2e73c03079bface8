"""Marker fine-tuning: teaching a translation model to carry brackets."""
