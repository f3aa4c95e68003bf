"""Which sites a NER run has."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from clinlab.acuity.settings import SimulatorSettings
from clinlab.core.errors import suggest
from clinlab.core.settings import UserPath
from clinlab.corpus.settings import DealSettings, FileSettings, SplitSettings

BUILT_IN_SITES = {"acuity": ("us", "uk"), "disease_federation": ("ncbi", "bc5cdr", "chia", "neurotrialner")}


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


def _mapped(value: object) -> object:
    names = _listed(value)
    return {name: name for name in names} if isinstance(names, list | tuple) else names


class SiteSettings(FileSettings):
    """Without a validation file, a share of train is held out."""

    labels: Annotated[dict[str, str], Field(min_length=1), BeforeValidator(_mapped)] | None = None
    """From the site's labels to the common ones, or a list of those to keep. The rest are dropped."""


class NerDataSettings(SplitSettings):
    kind: Literal["acuity", "disease_federation", "files"] = "acuity"
    root: UserPath | None = None
    """The folder that holds disease_federation's corpora. Without it, what can be downloaded is."""
    sites: dict[str, SiteSettings] = Field(default_factory=dict)
    include: Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_listed)] | None = None
    """The sites that take part; by default all."""
    deal: DealSettings = DealSettings()
    simulator: SimulatorSettings = SimulatorSettings()

    @property
    def source_names(self) -> list[str]:
        """The sites whose data is read, before any deal."""
        return [name for name in self._offered if self.include is None or name in self.include]

    @property
    def site_names(self) -> list[str]:
        """The sites of the run, in order."""
        return self.deal.names or self.source_names

    @property
    def _offered(self) -> tuple[str, ...]:
        # Sorted, because the order in which keys are typed is no part of a run's identity.
        return BUILT_IN_SITES.get(self.kind) or tuple(sorted(self.sites))

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        if self.kind == "files" and not self.sites:
            raise ValueError("data=files needs a site. Set data.sites.NAME.train and .test, or data.sites.NAME.path.")
        if self.kind != "files" and self.sites:
            raise ValueError(f"data.sites is for your own files, but the data is {self.kind}. Add data=files.")
        if self.kind != "disease_federation" and self.root:
            raise ValueError(f"data.root is for data=disease_federation, but the data is {self.kind}. Remove it.")
        if self.kind != "files" and self.named_field:
            raise ValueError(f"data.split_by is for your own files, but the data is {self.kind}. Remove it.")
        for name in self.include or ():
            if name not in self._offered:
                raise ValueError(f"data.include names {name}, which is no site. {suggest(name, self._offered)}")
        for name, site in self.sites.items():
            key = f"data.sites.{name}"
            if not re.fullmatch(r"\w[\w-]{0,63}", name):
                raise ValueError(f"{key}: a site's name has up to 64 letters, digits, hyphens and underscores.")
            if site.path and (site.train or site.validation or site.test):
                raise ValueError(f"Set either {key}.path, to have it split, or {key}.train, .validation and .test.")
            if not (site.path or site.train):
                raise ValueError(f"{key} needs {key}.train, or {key}.path for a corpus that is not split yet.")
        return self

    def unread(self) -> dict[str, str]:
        sites = [self.sites[name] for name in self.source_names if name in self.sites]
        splits_test = any(site.path for site in sites) or (not sites and "chia" in self.source_names)
        splits_validation = splits_test or any(site.validation is None for site in sites)
        keys = [] if splits_test else ["test_share"]
        if not splits_validation:
            keys += ["validation_share"] if self.deal.sites else ["validation_share", "split_seed"]
            # A field that is named is checked, even where nothing is split.
            keys += [] if self.deal.sites or self.named_field else ["split_by"]
        unread = dict.fromkeys(keys, "the sites come with their splits")
        if self.kind != "acuity":
            unread["simulator"] = f"data={self.kind}"
        return unread
