"""Projecting source spans onto a translation. `lattice.py` has the default method."""
