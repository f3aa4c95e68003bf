"""What the prompt says about the visual acuity types. Other types are described with prompting.descriptions."""

from collections.abc import Sequence

from clinlab.core.errors import ClinlabError, suggest
from clinlab.ner.prompting.prompts import NerPrompts
from clinlab.ner.prompting.settings import PromptingSettings

_EYES = {"OD": "right eye", "OS": "left eye"}
_CONDITIONS = {
    "SC": "unaided",
    "CC": "corrected",
    "SCPH": "unaided through a pinhole",
    "CCPH": "corrected through a pinhole",
}
_ACUITY_TYPES = {
    f"VA{eye}DIST{condition}": f"distance acuity of the {side}, {how}"
    for eye, side in _EYES.items()
    for condition, how in _CONDITIONS.items()
}
_ACUITY_GUIDELINES = (
    "An entity is the acuity value alone, with any letters gained or missed and any test distance, and without the eye "
    "or a unit. Where no eye is named, the first value is the right eye's and the second the left's. Glasses, contact "
    "lenses and refraction mean corrected; with nothing stated it is unaided. A pinhole value, NI included, has the "
    "correction of that eye's value before it. Leave out near vision, one value for both eyes, targets, pressures, "
    "dates and durations."
)


def write_prompts(settings: PromptingSettings, labels: Sequence[str]) -> NerPrompts:
    """The prompts for a run's types. The user's descriptions and instruction replace the built-in ones."""
    if label := min(settings.descriptions.keys() - set(labels), default=None):
        raise ClinlabError(f"prompting.descriptions.{label} describes no type of this run. {suggest(label, labels)}")
    types = {label: settings.descriptions.get(label, _ACUITY_TYPES.get(label, "")) for label in labels}
    built_in = _ACUITY_GUIDELINES if set(labels) <= set(_ACUITY_TYPES) else ""
    return NerPrompts(settings, types, built_in if settings.instruction is None else settings.instruction)
