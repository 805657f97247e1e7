"""Simulated observations, and sources injected into real ones, at a stated ideal S/N."""

from unsweep.simulation.injection import InjectedObservation, injected
from unsweep.simulation.interference import Interference, Periodic
from unsweep.simulation.sources import Burst, Component, Pulsar, Rrat, Source
from unsweep.simulation.synthetic import SimulatedObservation, make_header, simulated
from unsweep.simulation.truth import read_truth, truth_path
from unsweep.simulation.writing import save, simulate

__all__ = [
    "Burst",
    "Component",
    "InjectedObservation",
    "Interference",
    "Periodic",
    "Pulsar",
    "Rrat",
    "SimulatedObservation",
    "Source",
    "injected",
    "make_header",
    "read_truth",
    "save",
    "simulate",
    "simulated",
    "truth_path",
]
