"""The files that `evaluate` leaves: tables, and one page that needs nothing beside it."""

from unsweep.reporting.evaluation.page import check_folder, write_evaluation

__all__ = ["check_folder", "write_evaluation"]
