"""One row of a table, and its figures over the seeds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from clinlab.core.records import Split
from clinlab.report.runs import Run, Target
from clinlab.report.table import BLANK, Cell, average, number
from clinlab.report.variation import Variant


@dataclass(frozen=True, eq=False)
class System:
    """A variant or, where its runs train a model at each site, one of those models."""

    variant: Variant
    model: str

    @property
    def first(self) -> Run:
        return self.variant.runs[0]

    @property
    def trained_at(self) -> str:
        """The site of a local model, and otherwise nothing."""
        return self.model if self.first.strategy == "local" else ""

    @property
    def counts_only(self) -> bool:
        return not all(run.has_predictions for run in self.variant.runs)

    def is_blind(self, site: str = "") -> bool:
        return all(run.is_blind(self.target(site)) for run in self.runs[site])

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [self.variant.label, self.trained_at and f"trained at {self.trained_at}"]))

    @cached_property
    def runs(self) -> dict[str, list[Run]]:
        """The runs that scored it at each site: one for each seed. Linking has a single site, without a name."""
        by_site = defaultdict(list)
        for run in self.variant.runs:
            for model, site in run.targets():
                if model == self.model:
                    by_site[site].append(run)
        return dict(by_site)

    def target(self, site: str) -> Target:
        return self.model, site

    def figure(self, *path: str, site: str = "", spec: str = ".3f", missing: str = BLANK) -> Cell:
        """The value at a path in result.json, averaged over the seeds."""
        runs = self.runs.get(site, [])
        if not runs:
            return number(None)
        return average([run.get(*path) for run in runs], spec, [run.name for run in runs], missing)

    def headline(self, split: Split, site: str = "") -> Cell:
        runs = self.runs.get(site, [])
        return average([run.headline(split, self.target(site)) for run in runs], runs=[run.name for run in runs])

    def overall(self, split: Split, sites: Sequence[str]) -> Cell:
        """The headline figure's mean over the sites, if it was scored at them all."""
        by_seed = defaultdict(list)
        for site in sites:
            for run in self.runs.get(site, []):
                if (value := run.headline(split, self.target(site))) is not None:
                    by_seed[run.seed].append(value)
        means = [fmean(values) for values in by_seed.values() if len(values) == len(sites)]
        return average(means, runs=[run.name for run in self.variant.runs])
