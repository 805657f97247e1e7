"""Learners whose result can be read: C4.5, PART and RIPPER, on one split search."""
