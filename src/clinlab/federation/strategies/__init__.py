"""The built-in strategies, one in each module, and the classes that a new strategy builds on.

Settings are checked by importing a strategy's class, so these modules import torch only inside their methods.
"""

from clinlab.federation.hooks import LocalHooks, LocalRound, LocalStep, Weights
from clinlab.federation.strategies.base import ExtraShapes, ReceivedUpdate, Shapes, Strategy
from clinlab.federation.strategies.fedavg import FedAvg

__all__ = [
    "ExtraShapes",
    "FedAvg",
    "LocalHooks",
    "LocalRound",
    "LocalStep",
    "ReceivedUpdate",
    "Shapes",
    "Strategy",
    "Weights",
]
