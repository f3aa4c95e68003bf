"""Which corpus a linking run reads."""

from clinlab.core.plugins import Registry
from clinlab.studies.datasets import DatasetSettings
from clinlab.terminology.settings import Names

LINK_DATASETS = Registry("clinlab.datasets.link", "clinlab.studies.link.datasets")
TERMINOLOGIES = Registry("clinlab.terminologies", "clinlab.studies.link.terminologies")


class LinkDataSettings(DatasetSettings):
    """The keys under `data` that every linking dataset has."""

    registry = LINK_DATASETS

    kind: str = "hpo_lay"
    labels: Names | None = None
    """The labels whose mentions are linked. By default, all of them are."""
