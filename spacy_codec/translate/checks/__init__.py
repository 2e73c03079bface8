"""Checks on a translator's output: chatter, copies, the wrong language and changed numbers."""
