"""What people look at: the report page and figures of single candidates."""

from unsweep.reporting.figure import plot_candidate
from unsweep.reporting.outputs import write_outputs

__all__ = ["plot_candidate", "write_outputs"]
