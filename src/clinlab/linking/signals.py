"""What is known about a candidate besides its similarity, and how much each such signal weighs."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax

from clinlab.linking.mentions import NO_CANDIDATE, Mention
from clinlab.linking.workbench import Arrays

Values = NDArray[np.floating]

DEFAULT_WEIGHTS = {"prior": 0.01, "homonyms": 0.01, "document": 0.01}
_RIVALS = 32
_DOUBT = 0.02
"""How far a weight is expected to lie from its default. It keeps a handful of mentions from moving it far."""


def document_support(mentions: Sequence[Mention], own: Arrays, concepts: NDArray[np.integer]) -> Values:
    """Whether a candidate is the first choice of a differently worded mention in the same passage."""
    passages = _numbered([(id(mention.document), mention.passage) for mention in mentions])
    _, distinct = np.unique(
        _numbered(list(zip(passages, (m.query.lower() for m in mentions), strict=True))), return_index=True
    )
    firsts = own["concepts"][:, 0]
    distinct = distinct[firsts[distinct] != NO_CANDIDATE]
    shape = (passages.max() + 1, max(concepts.max(), firsts.max()) + 2)
    votes = csr_array((np.ones(len(distinct), np.int32), (passages[distinct], firsts[distinct])), shape=shape)
    found = votes[np.repeat(passages, concepts.shape[1]), concepts.ravel()].reshape(concepts.shape)
    return (found > (concepts == firsts[:, None])).astype(np.float32)


def fit_weights(scores: Values, signals: Mapping[str, Values], right: NDArray[np.bool_]) -> dict[str, float]:
    """The weights under which the right candidates are likeliest, by a softmax over each mention's best few."""
    rows = right[:, :_RIVALS].any(axis=1)
    defaults = np.array([DEFAULT_WEIGHTS[name] for name in signals])
    real = np.isfinite(scores[rows, :_RIVALS])
    base, right = np.where(real, scores[rows, :_RIVALS], 0).astype(float), right[rows, :_RIVALS]
    values = np.stack([signal[rows, :_RIVALS] for signal in signals.values()], axis=-1).astype(float)

    def loss(parameters: Values) -> tuple[float, Values]:
        sharpness, deviations = np.exp(parameters[0]), parameters[1:]
        logits = sharpness * (base + values @ (defaults + _DOUBT * deviations))
        logs = log_softmax(np.where(real, logits, -np.inf), axis=1)
        errors = np.exp(logs) - right
        slopes = sharpness * _DOUBT * np.tensordot(errors, values, 2) + deviations
        return -logs[right].sum() + deviations @ deviations / 2, np.array([(errors * logits).sum(), *slopes])

    bounds = [(0, 6), *((-default / _DOUBT, None) for default in defaults)]
    fitted = minimize(loss, np.array([3.0, *np.zeros(len(signals))]), jac=True, bounds=bounds).x[1:]
    return dict(zip(signals, np.abs(defaults + _DOUBT * fitted).round(4).tolist(), strict=True))


def _numbered(keys: Sequence[object]) -> NDArray[np.int64]:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
