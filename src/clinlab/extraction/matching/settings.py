"""Settings for the matcher."""

from pydantic import Field, field_validator

from clinlab.core.settings import Settings


class MatcherSettings(Settings):
    """How aliases are matched. Each switch is one part of the method."""

    language: str = "auto"
    """The name or code of a language with a Snowball stemmer. With auto, it is that of the terminology."""
    min_confidence: float = Field(default=0.4, ge=0, le=1)
    """A match with a lower confidence is left out."""
    stemming: bool = True
    """Match inflected forms, such as "seizures"."""
    word_families: bool = True
    """Match derived forms, such as "hypotonic" for "hypotonia"."""
    word_synonyms: bool = True
    """Replace words as the terminology's own synonyms do, such as "renal" with "kidney"."""
    omit_words: bool = True
    """Match an alias without one of its inner words, if the others fit no other concept."""
    any_order: bool = True
    """Match an alias's words in another order, such as "hypoplasia of the cerebellum"."""
    skip_modifiers: bool = True
    """Match across a modifier, such as "left" in "agenesis of the left kidney"."""
    coordination: bool = True
    """Find both concepts in "breast and ovarian cancer"."""
    definitions: bool = True
    """Read a short form as the note defines it, or else as the notes that were learnt from do."""
    drop_everyday: bool = True
    """Distrust aliases that are everyday words or very short forms."""

    @field_validator("language")
    @classmethod
    def _has_a_stemmer(cls, language: str) -> str:
        from clinlab.extraction.matching.language import stemmer_name

        return language if language == "auto" else stemmer_name(language)
