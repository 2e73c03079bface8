"""A head for each task: its labels, the windows that it reads, its targets and its decoding.

None of them imports torch. Their weights are in `network.py`, and their losses in `losses.py`.
"""
