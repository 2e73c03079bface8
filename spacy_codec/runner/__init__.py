"""Runs over a whole corpus, which are split into shards, can be resumed, and can use workers."""

from .inputs import Input
from .jobs import Job, annotate_job, backtranslate_job, project_job
from .outputs import Output
from .runner import Task, run

__all__ = [
    "Input",
    "Job",
    "Output",
    "Task",
    "annotate_job",
    "backtranslate_job",
    "project_job",
    "run",
]
