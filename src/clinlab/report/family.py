"""Runs that may be compared, and the systems among them. Nothing is averaged or tested across families."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from clinlab.core.records import Split
from clinlab.report.budget import Budgets
from clinlab.report.runs import Run
from clinlab.report.system import System
from clinlab.report.table import Cell, Column, columns, labels, sentences
from clinlab.report.variation import Variant, find_variants, label, varied_keys

STUDIES = {"link": "Entity linking", "ner": "NER"}
_EARLIER_RULES = {
    study: f"Scored by an earlier rule: {rule}. For today's rule, run again with a new output_dir."
    for study, rule in {
        "link": "a mention without a code counts as wrong",
        "ner": "partial F1 by type needs the right type, and an LLM's invalid entities cost it nothing",
    }.items()
}


@dataclass(eq=False)
class Family:
    """The runs of one study that were scored in the same way on the same data."""

    runs: list[Run]
    slug: str = ""
    """What its files' names start with."""
    fixed: dict[str, str] = field(default_factory=dict)
    """The settings that tell it from other families on the same dataset."""

    @property
    def study(self) -> str:
        return self.runs[0].study

    @property
    def split(self) -> Split:
        return self.runs[0].split

    @property
    def dataset(self) -> str:
        run = self.runs[0]
        return run.result["choices"].get("data") or run.config.get("data.kind") or "data"

    @property
    def name(self) -> str:
        settings = label(self.fixed.items())
        return f"{self.dataset} ({settings})" if settings else self.dataset

    @cached_property
    def variants(self) -> list[Variant]:
        return find_variants(self.runs)

    @cached_property
    def systems(self) -> list[System]:
        return [
            System(variant, model)
            for variant in self.variants
            for model in dict.fromkeys(model for run in variant.runs for model, _ in run.targets())
        ]

    @cached_property
    def sites(self) -> list[str]:
        return list(dict.fromkeys(site for run in self.runs for _, site in run.targets()))

    def best(self, systems: Iterable[System]) -> System | None:
        """The best on validation, of those that were validated at every site. Test figures choose nothing."""
        scores = {
            system: (score, system.figure("metrics", "validation", "recall@64").value or 0)
            for system in systems
            if (score := system.overall("validation", self.sites).value) is not None
        }
        return max(scores, key=scores.__getitem__, default=None)

    def pick(self, systems: Sequence[System]) -> System:
        """The best on validation, or else the first."""
        return self.best(systems) or systems[0]

    @cached_property
    def winner(self) -> System | None:
        sizes = {
            (site, system.runs[site][0].corpus(site).get("splits", {}).get("validation", {}).get("spans"))
            for system in self.systems
            for site in system.runs
        }
        one_validation_set = len(sizes) == len(self.sites)
        return self.best(self.systems) if len(self.systems) > 1 and one_validation_set else None

    def unit(self) -> str:
        """What intervals and tests take to be drawn at random."""
        units = {run.corpus(site).get("unit") for run in self.runs for _, site in run.targets()} - {None}
        return " or ".join(sorted(map(str, units))) or "documents"

    @cached_property
    def budgets(self) -> Budgets:
        return Budgets(self.systems)

    @cached_property
    def blind(self) -> bool:
        """Whether there is nothing at all to score its split against."""
        return all(system.is_blind(site) for system in self.systems for site in system.runs)

    @cached_property
    def _keys(self) -> dict[System, dict[str, str]]:
        """What names each row of a table."""
        local = any(system.trained_at for system in self.systems)
        sent_in = any(system.counts_only for system in self.systems)
        alone = {"strategy": self.runs[0].strategy} if self.study == "ner" else {"data": self.dataset}
        return {
            system: (system.variant.values or alone)
            | ({"trained at": system.trained_at} if local else {})
            | ({"training": self.budgets.text(system)} if self.budgets.unequal else {})
            | ({"recomputable": "no†" if system.counts_only else "yes"} if sent_in else {})
            for system in self.systems
        }

    def key_columns(self) -> list[Column]:
        return columns(*self._keys[self.systems[0]])

    def key_cells(self, system: System) -> list[Cell]:
        return labels(*self._keys[system].values())

    @cached_property
    def seeds(self) -> str | None:
        counts = sorted({len(runs) for system in self.systems for runs in system.runs.values()})
        if counts == [1]:
            return None
        amount = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
        return f"Mean ± standard deviation over {amount} seeds."

    @cached_property
    def caveats(self) -> str:
        return sentences(self._unscored(), caveats([run for variant in self.variants for run in variant.runs]))

    def _unscored(self) -> str | None:
        if self.study == "ner":
            sites = dict.fromkeys(site for system in self.systems for site in system.runs if system.is_blind(site))
            note = f"The {self.split} set at {', '.join(sites)} has no annotations, so it has predictions and no score."
            return note if sites else None
        uncoded = {split: self.runs[0].get("metrics", split, "uncoded") for split in ("validation", "test")}
        amounts = " and ".join(f"{amount:,} in {split}" for split, amount in uncoded.items() if amount)
        return f"Mentions without a code have predictions and no score: {amounts}." if amounts else None


def caveats(runs: Sequence[Run]) -> str:
    """What a reader of any figure from these runs must know."""
    limits = sorted({limit for run in runs if (limit := run.config.get("data.limit"))})
    notes = {
        f"Only a sample: data.limit={' or '.join(map(str, limits))} caps the documents in each split.": limits,
        "The notes are simulated.": any(run.get("protocol", "simulated") for run in runs),
        "The terminology is a stand-in for the official one.": any(
            run.get("details", "terminology", "stand_in") for run in runs
        ),
        "The test set was not read.": all(run.split == "validation" for run in runs),
        "Count-only results (†) have no predictions to be recomputed from.": any(
            not run.has_predictions for run in runs
        ),
    }
    earlier = {_EARLIER_RULES[run.study] for run in runs if run.earlier_scoring}
    return sentences(*(note for note, applies in notes.items() if applies), *earlier)


def find_families(runs: Sequence[Run]) -> list[Family]:
    found: list[tuple[tuple, dict[str, str], Family]] = []
    # The runs with most sites come first, and those of single sites then find their place among them.
    for run in sorted(runs, key=lambda run: (run.study, -len(_data_hashes(run)))):
        protocol = (run.study, run.split, run.scoring)
        hashes = _data_hashes(run)
        for their_protocol, theirs, family in found:
            if protocol == their_protocol and _belongs(run, hashes, family, theirs):
                theirs.update(hashes)
                family.runs.append(run)
                break
        else:
            found.append((protocol, hashes, Family([run])))
    families = [family for _, _, family in found]
    _name(families)
    return families


def _data_hashes(run: Run) -> dict[str, str]:
    sites = dict.fromkeys(site for _, site in run.targets())
    # A run that does not say what it was scored on is compared with no other.
    whole = run.get("protocol", "test_data") or run.name
    return {site: run.get("protocol", "site_data", site) or whole for site in sites}


def _belongs(run: Run, hashes: dict[str, str], family: Family, theirs: dict[str, str]) -> bool:
    shared = hashes.keys() & theirs.keys()
    if any(hashes[site] != theirs[site] for site in shared):
        return False
    # Results that sites sent in have no site in common, and are set side by side.
    sent_in = not run.has_predictions or not all(other.has_predictions for other in family.runs)
    return bool(shared) or (sent_in and run.config.get("data.kind") == family.runs[0].config.get("data.kind"))


def _name(families: Sequence[Family]) -> None:
    stems = [
        f"{family.study}-{re.sub(r'[^a-z0-9]+', '-', family.dataset.lower()).strip('-')[:40]}" for family in families
    ]
    for stem, total in Counter(stems).items():
        alike = [family for family, other in zip(families, stems, strict=True) if other == stem]
        for place, family in enumerate(alike, 1):
            family.slug = f"{stem}-{place}" if total > 1 else stem
        if total > 1:
            _tell_apart(alike)


def _tell_apart(families: Sequence[Family]) -> None:
    varied = varied_keys([run for family in families for run in family.runs])
    keys = {key: values for key, values in varied.items() if key.partition(".")[0] in ("data", "kb", "labels")}
    start = 0
    for family in families:
        own = {key: set(values[start : start + len(family.runs)]) for key, values in keys.items()}
        family.fixed = {key: values.pop() for key, values in own.items() if len(values) == 1}
        if family.split == "validation" and any(other.split == "test" for other in families):
            family.fixed["evaluate"] = "validation"
        if family.runs[0].earlier_scoring and not all(other.runs[0].earlier_scoring for other in families):
            family.fixed["scoring"] = "earlier"
        start += len(family.runs)
    names = Counter(family.name for family in families)
    for place, family in enumerate(families, 1):
        if names[family.name] > 1:
            family.fixed[f"{family.split} set"] = str(place)
