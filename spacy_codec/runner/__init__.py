"""Long runs: any job over a corpus, in shards, with resume and workers."""

from .inputs import Input
from .jobs import AnnotateJob, Job, ProjectJob
from .outputs import Output
from .runner import Task, run

__all__ = ["AnnotateJob", "Input", "Job", "Output", "ProjectJob", "Task", "run"]
