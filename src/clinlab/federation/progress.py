"""Where a federation stands. It holds names, counts and numbers only, so it can be saved, or sent to another site."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, NonNegativeInt, StringConstraints

from clinlab.core.hashing import HASH_LENGTH, digest
from clinlab.core.records import Counts, Split

Name = Annotated[str, StringConstraints(pattern=f"^[0-9a-f]{{{HASH_LENGTH}}}$")]
"""The name of some weights on a shelf: a hash of how they came about."""


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Task(Record):
    """One piece of work at one site."""

    kind: Literal["greet", "train", "score", "conclude", "close"]
    site: str
    round: NonNegativeInt = 0
    model: str = ""
    weights: Name | None = None

    @property
    def key(self) -> str:
        """Also the name of the weights that the task makes."""
        return digest(self)


class TaskResult(Record):
    size: NonNegativeInt = 0
    """The site's training examples when it greets, and those that it saw when it trains."""
    weights: Name | None = None
    counts: dict[Split, Counts] = {}
    terms: dict[str, Any] = {}
    """When it greets: what every site must have alike, such as labels and the backbone's hash."""
    about: dict[str, Any] = {}
    """When it greets: counts and hashes that describe its data, for the result."""


class Model(Record):
    """A model in training."""

    weights: Name
    last_site: str | None = None
    samples: int = 0
    bytes: int = 0
    recent: list[Name] = []
    """Its weights after each of the last rounds that an average will need."""
    gathered: Name | None = None
    shares: float = 0
    memory: Name | None = None


class Trial(Record):
    """A model as it stood after an evaluated round."""

    round: int
    weights: Name
    samples: int
    bytes: int
    counts: dict[str, Counts] = {}


class Attendance(Record):
    rounds: int = 0
    skipped: int = 0


class Progress(Record):
    phase: Literal["greeting", "training", "concluding", "closing", "finished"] = "greeting"
    round: int = 0
    """The last finished round."""
    open: bool = False
    """Whether the next round has begun."""
    stopped: str | None = None
    """The criterion that ended training early."""
    stale: int = 0
    """Evaluations in a row without a gain."""
    tasks: list[Task] = []
    absent: list[str] = []
    """The sites that have been skipped in this round."""
    greetings: dict[str, TaskResult] = {}
    models: dict[str, Model] = {}
    trials: dict[str, Trial] = {}
    """By model, while sites are still scoring them."""
    best: dict[str, dict[str, Trial]] = {}
    """By model, and then by the site that it is chosen for."""
    records: list[dict[str, Any]] = []
    """`RoundRecord`s."""
    counts: dict[Split, dict[str, dict[str, Counts]]] = {}
    """The final scores, by split, model and site."""
    attendance: dict[str, Attendance] = {}

    def working(self) -> set[str]:
        """The weights that training reads next."""
        names = [name for model in self.models.values() for name in (model.weights, model.gathered, model.memory)]
        return {name for name in names if name} | {trial.weights for trial in self.trials.values()}

    def live(self) -> set[str]:
        """All weights that may yet be read."""
        return {
            *self.working(),
            *(answer.weights for answer in self.greetings.values() if answer.weights and not self.models),
            *(name for model in self.models.values() for name in model.recent),
            *(trial.weights for trials in self.best.values() for trial in trials.values()),
        }
