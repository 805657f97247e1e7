"""What people look at: the report page and figures of single candidates."""

from unsweep.reporting.outputs import write_outputs

__all__ = ["write_outputs"]
