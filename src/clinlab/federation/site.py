"""What the round loop asks of a site. The same object serves a simulation and a real federation."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from clinlab.core.records import Counts, Split

if TYPE_CHECKING:
    from torch import Tensor

Weights = dict[str, "Tensor"]
"""The trainable tensors by name. A site only reads those that it is handed."""


@dataclass(frozen=True)
class Update:
    weights: Weights
    """On the site's device. They may be views of its model: the loop copies them before its next call."""
    samples: int
    """The training examples seen in this turn."""


class Site(Protocol):
    """One holder of data. Weights may reach it on any device."""

    @property
    def name(self) -> str: ...

    @property
    def size(self) -> int:
        """The number of training examples."""

    def train(self, weights: Weights, round: int) -> Update:
        """Train for one round, counted from 1, with all randomness derived from (seed, site, round)."""

    def evaluate(self, weights: Weights) -> Counts:
        """Score on the site's fixed validation sample. Has no effect on later training."""

    def conclude(self, model: str, weights: Weights) -> dict[Split, Counts]:
        """Score the weights chosen for this site on every evaluated split, in full. Called after the last round."""

    def state(self) -> Weights:
        """What the site carries from round to round, such as its optimizer's moments. It is written out at once."""

    def restore(self, state: Weights) -> None:
        """Take back what `state` gave, on the CPU. An empty one is the state before the first round."""
