"""The arithmetic that the measures of all studies share."""

Scores = dict[str, float | None]


def share(part: float, whole: float) -> float | None:
    """The part divided by the whole, or None if the whole is zero."""
    return part / whole if whole else None


def f_measure(hits: float, *, predicted: int, gold: int) -> Scores:
    """Precision, recall and F1; each is None where there is no gold example."""
    if not gold:
        return {"precision": None, "recall": None, "f1": None}
    return {"precision": share(hits, predicted) or 0.0, "recall": hits / gold, "f1": 2 * hits / (predicted + gold)}
