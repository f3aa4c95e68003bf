"""What is known about a candidate besides its similarity, and how much each such signal weighs."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax

from clinlab.linking.aliases import Aliases
from clinlab.linking.candidates.fusion import Scores
from clinlab.linking.candidates.tiers import contenders
from clinlab.linking.index_store import Arrays
from clinlab.linking.mentions import NO_CANDIDATE, Mention

_RIVALS = 32


@dataclass(frozen=True)
class SignalInputs:
    mentions: Sequence[Mention]
    pool: Arrays
    scores: Scores
    firsts: NDArray[np.int32]
    """Each mention's most similar concept, before any rewriting."""
    aliases: Aliases

    def weighted(self, weights: Mapping[str, Any]) -> Scores:
        on = [name for name in SIGNALS if weights.get(name) and self.mentions]
        return sum((weights[name] * SIGNALS[name].measure(self) for name in on), self.scores)

    def prior(self) -> Scores:
        groups = self.aliases.group_numbers(mention.group for mention in self.mentions)
        return np.log1p(self.aliases.concept_counts(self.pool["concepts"], groups[:, None]), dtype=np.float32)

    def usage(self) -> Scores:
        usage: Scores = np.log1p(self.pool["usage"])
        return usage

    def homonyms(self) -> Scores:
        """How far a concept's aliases as a whole fall short of its best one. Where that one is shared, they decide."""
        shortfall: Scores = np.nan_to_num(self.pool["typicality"] - self.scores, nan=0.0)
        return shortfall

    def document(self) -> Scores:
        """Whether a candidate is the first choice of a differently worded mention in the same passage."""
        concepts, firsts = self.pool["concepts"], self.firsts
        passages = _numbered((id(mention.document), mention.passage) for mention in self.mentions)
        wordings = _numbered((id(each.document), each.passage, each.query.lower()) for each in self.mentions)
        _, voters = np.unique(wordings, return_index=True)
        voters = voters[firsts[voters] != NO_CANDIDATE]
        # The spare column is where NO_CANDIDATE looks.
        shape = (passages.max() + 1, len(self.aliases.terminology.concepts) + 1)
        votes = csr_array((np.ones(len(voters), np.int32), (passages[voters], firsts[voters])), shape=shape)
        found, voted = np.zeros(concepts.shape, np.int32), (votes.sum(axis=0) > 0)[concepts]
        if voted.any():
            found[voted] = votes[passages[voted.nonzero()[0]], concepts[voted]]
        support: Scores = (found > (concepts == firsts[:, None])).astype(np.float32)
        return support


class Signal(NamedTuple):
    measure: Callable[[SignalInputs], Scores]
    weight: float
    """What auto comes to without labelled mentions."""
    doubt: float
    """How far from that the weight is expected to lie. It keeps a handful of mentions from moving it far."""


SIGNALS = {
    "prior": Signal(SignalInputs.prior, 0.01, 0.02),
    "usage": Signal(SignalInputs.usage, 0.02, 0.03),
    "homonyms": Signal(SignalInputs.homonyms, 0.1, 0.1),
    "document": Signal(SignalInputs.document, 0.01, 0.02),
}


def fit_weights(
    evidence: SignalInputs, weights: Mapping[str, Any], tunable: Collection[str], right: NDArray[np.bool_]
) -> dict[str, float]:
    """The weights under which the right candidates are likeliest, by a softmax over each mention's best few."""
    free = {name: signal for name, signal in SIGNALS.items() if name in tunable}
    if not free:
        return {}
    contending = contenders(evidence.pool)
    right = right & contending
    cells = np.s_[right[:, :_RIVALS].any(axis=1), :_RIVALS]
    scores = evidence.weighted({name: weight for name, weight in weights.items() if name not in free})[cells]
    real, right = np.isfinite(scores) & contending[cells], right[cells]
    base = np.where(real, scores, 0).astype(float)
    values = np.stack([signal.measure(evidence)[cells] for signal in free.values()], axis=-1).astype(float)
    defaults, doubts = np.array([(signal.weight, signal.doubt) for signal in free.values()]).T

    def loss(parameters: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        sharpness, deviations = np.exp(parameters[0]), parameters[1:]
        logits = sharpness * (base + values @ (defaults + doubts * deviations))
        logs = log_softmax(np.where(real, logits, -np.inf), axis=1)
        errors = np.exp(logs) - right
        slopes = sharpness * doubts * np.tensordot(errors, values, 2) + deviations
        return -logs[right].sum() + deviations @ deviations / 2, np.array([(errors * logits).sum(), *slopes])

    bounds = [(0, 6), *zip(-defaults / doubts, (1 - defaults) / doubts, strict=True)]
    fitted = minimize(loss, np.array([3.0, *np.zeros(len(free))]), jac=True, bounds=bounds, tol=1e-7).x[1:]
    return dict(zip(free, np.abs(defaults + doubts * fitted).round(4).tolist(), strict=True))


def _numbered(keys: Iterable[Hashable]) -> NDArray[np.int64]:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
