"""The built-in strategies, one in each module, and the classes that a new strategy builds on.

Settings are checked by importing a strategy's class, so these modules import torch only inside their methods.
"""

from clinlab.federation.strategies.base import Strategy
from clinlab.federation.strategies.fedavg import FedAvg

__all__ = ["FedAvg", "Strategy"]
