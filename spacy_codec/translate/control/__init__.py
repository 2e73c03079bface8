"""Constrained translation with any back end: protected text, kept names and glossary terms."""
