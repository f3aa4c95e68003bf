"""Which corpus a linking run reads."""

from typing import Literal, Self

from pydantic import model_validator

from clinlab.core.settings import UserPath
from clinlab.corpus.settings import FileSettings, SplitSettings
from clinlab.terminology.settings import Names


class LinkDataSettings(SplitSettings, FileSettings):
    kind: Literal["hpo_lay", "ncbi_disease", "symptemist", "files"] = "hpo_lay"
    root: UserPath | None = None
    """A named corpus's own folder or archive. Without it, what can be downloaded is."""
    labels: Names | None = None
    """The labels whose mentions are linked; by default all."""

    @model_validator(mode="after")
    def _files_go_with_data_files(self) -> Self:
        given = [key for key in FileSettings.model_fields if getattr(self, key) is not None]
        if self.kind != "files":
            if given:
                raise ValueError(
                    f"data.{given[0]} is for your own files, but the corpus is {self.kind}. "
                    "Add data=files, or give a named corpus's folder as data.root."
                )
            if self.named_field:
                raise ValueError(f"data.split_by is for your own files, but the corpus is {self.kind}. Remove it.")
        elif self.root:
            raise ValueError("data.root is for a named corpus. With data=files, set data.test or data.path.")
        elif self.path and (self.train or self.validation or self.test):
            raise ValueError("Set either data.path, to have it split, or data.train, data.validation and data.test.")
        elif not (self.path or self.test or self.validation):
            raise ValueError("data=files needs data.test, or data.path for a corpus that is not split yet.")
        return self

    def unread(self) -> dict[str, str]:
        if self.path or self.kind == "hpo_lay":
            return {}
        keys = ["split_seed", "validation_share", "test_share"]
        # A field that is named is checked, even where nothing is split.
        keys += [] if self.named_field else ["split_by"]
        return dict.fromkeys(keys, "the corpus comes with its splits")
