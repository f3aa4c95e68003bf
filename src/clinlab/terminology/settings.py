"""Which terminology a run links to."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from clinlab.core.errors import suggest
from clinlab.core.settings import Settings, UserPath

Format = Literal["obo", "medic", "ctd", "gazetteer", "umls", "rf2", "omop", "jsonl", "table"]
Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]

# ISO 639-1, which xMEN's configs use, to the names in the LAT column of MRCONSO.RRF.
_LANGUAGES = {
    "ar": "ARA", "cs": "CZE", "da": "DAN", "de": "GER", "el": "GRE", "en": "ENG", "es": "SPA", "et": "EST",
    "eu": "BAQ", "fi": "FIN", "fr": "FRE", "he": "HEB", "hr": "SCR", "hu": "HUN", "is": "ISL", "it": "ITA",
    "ja": "JPN", "ko": "KOR", "lt": "LIT", "lv": "LAV", "nl": "DUT", "no": "NOR", "pl": "POL", "pt": "POR",
    "ru": "RUS", "sv": "SWE", "tr": "TUR", "uk": "UKR", "zh": "CHI",
}  # fmt: skip


class ColumnSettings(Settings):
    """The headings of a table of codes and terms. One that is not set is looked for under its usual names."""

    code: str | None = None
    term: str | None = None
    synonyms: str | None = None
    type: str | None = None
    preferred: str | None = None
    """A column that says, with 1 or yes, which of a code's rows holds its name."""
    alternative_ids: str | None = None


class UmlsSettings(Settings):
    path: UserPath | None = None
    """MRCONSO.RRF, or the folder that holds it, from which each concept gains aliases."""
    languages: Names = Field(default=["ENG"], min_length=1)
    sources: Names | None = None
    """The vocabularies (SAB) whose codes the terminology uses; with kb.format=umls, those whose concepts to keep."""
    types: Names | None = None
    """With kb.format=umls: the semantic types to keep, such as T047."""
    suppressed: bool = True
    """Whether to keep the strings that UMLS marks as obsolete or suppressible, as the paper does."""

    @field_validator("languages")
    @classmethod
    def _as_umls_writes_them(cls, languages: list[str]) -> list[str]:
        names = [_LANGUAGES.get(language.lower(), language.upper()) for language in languages]
        for name in names:
            if name not in _LANGUAGES.values():
                raise ValueError(f"UMLS has no language {name}. {suggest(name, _LANGUAGES.values())}")
        return list(dict.fromkeys(names))


class TerminologySettings(Settings):
    kind: Literal["file", "hpo", "medic", "ctd", "symptemist"] = "file"
    """A named terminology finds or fetches its own file, unless `path` gives one."""
    path: UserPath | None = None
    format: Format | None = None
    """By default it is taken from the file's name."""
    columns: ColumnSettings = ColumnSettings()
    separator: str = Field(default="|", min_length=1)
    """What stands between the synonyms, types or alternative ids in one cell of a table. A bar also separates names."""
    umls: UmlsSettings = UmlsSettings()

    @model_validator(mode="after")
    def _has_a_file(self) -> Self:
        if self.path is None and self.kind != "file" and (self.format or any(heading for _, heading in self.columns)):
            raise ValueError(
                f"kb.format and kb.columns describe kb.path, which is not set. Set it, or leave them to kb={self.kind}."
            )
        return self

    def unread(self) -> dict[str, str]:
        unread: dict[str, str] = {}
        if self.path is None or self.format not in (None, "table", "gazetteer"):
            reason = "the terminology is not a table"
            unread |= dict.fromkeys(["separator", *(f"columns.{name}" for name in ColumnSettings.model_fields)], reason)
        if self.umls.path is None and (self.path is None or self.format not in (None, "umls")):
            keys = [f"umls.{name}" for name in UmlsSettings.model_fields if name != "path"]
            unread |= dict.fromkeys(keys, "kb.umls.path is not set")
        return unread
