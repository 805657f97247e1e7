"""Many beams: running them side by side, resuming, and comparing them with each other."""

from unsweep.survey.execution import Workforce
from unsweep.survey.running import run_survey
from unsweep.survey.status import BeamStatus, status
from unsweep.survey.tasks import Failure, Task, read_list

__all__ = ["BeamStatus", "Failure", "Task", "Workforce", "read_list", "run_survey", "status"]
