"""Choosing the best round on validation, and deciding when to stop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from statistics import fmean

from clinlab.core.records import Counts
from clinlab.federation.progress import Progress, Trial
from clinlab.federation.settings import RoundSettings

Score = Callable[[Counts], float]


@dataclass(frozen=True)
class Selection:
    settings: RoundSettings
    sites: Sequence[str]
    teams: dict[str, list[str]]
    score: Score

    def judge(self, progress: Progress) -> None:
        """Keep each scored trial wherever it is the best so far, and apply the stopping criteria."""
        strategy = self.settings.strategy
        gains = [self._offer(progress, model, site) for model in progress.trials for site in self.sites]
        # A new tagger finds nothing at all for its first rounds, which is no plateau.
        begun = any(self.score(c) for best in progress.best.values() for t in best.values() for c in t.counts.values())
        progress.stale = progress.stale + 1 if begun and max(gains) <= strategy.min_gain else 0
        if strategy.patience is not None and progress.stale >= strategy.patience:
            progress.stopped = "patience"
        if strategy.target is not None and all(
            site in trial.counts and self.score(trial.counts[site]) >= strategy.target
            for model, trial in progress.trials.items()
            for site in self._owners(model)
        ):
            progress.stopped = "target"

    def _offer(self, progress: Progress, model: str, site: str) -> float:
        trial, best = progress.trials[model], progress.best.setdefault(model, {})
        judges = [site] if self.settings.select == "per_site" else self._owners(model)
        gain = self._gain(trial, best[site], judges) if site in best else inf
        if gain > 0:
            best[site] = trial
        return gain

    def _owners(self, model: str) -> Sequence[str]:
        """The sites whose data the model is trained on. Only `per_site`, as in the paper, lets others choose."""
        return [site for site in self.teams[model] if site in self.sites] or self.sites

    def _gain(self, trial: Trial, best: Trial, judges: Sequence[str]) -> float:
        # Only sites that scored both are heard, or a round would win because a hard site was away.
        heard = [site for site in judges if site in trial.counts and site in best.counts]
        if not heard:
            return 0 if any(site in best.counts for site in judges) else inf
        return fmean(self.score(trial.counts[site]) - self.score(best.counts[site]) for site in heard)
