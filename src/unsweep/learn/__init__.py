"""Classifiers of candidates: training, comparing, storing and applying them.

`model`, `scorers`, `columns` and `classify` never import scikit-learn, which is slow to load.
"""
