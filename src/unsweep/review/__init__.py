"""Labelling the candidates of a run in a browser, and learning a ranker from the labels."""

from unsweep.review.labels import LABELS
from unsweep.review.server import Server
from unsweep.review.session import Review

__all__ = ["LABELS", "Review", "Server"]
