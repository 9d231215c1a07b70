"""A background task runs a study or a training in a process that outlives its caller."""

from sensemble.workflows.background.launcher import Background
from sensemble.workflows.background.task import BackgroundTask

__all__ = ["Background", "BackgroundTask"]
