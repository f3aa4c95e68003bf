"""Opening a tagger's folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from clinlab.modeling.settings import TrainerSettings
from clinlab.studies.ner.tagger import Tagger


class TaggerLoader:
    """Opens the model folders that an NER run leaves."""

    kind = "tagger"

    def load(self, folder: Path, trainer: Mapping[str, Any], llm: Mapping[str, Any]) -> Tagger:
        return Tagger.load(folder, TrainerSettings.model_validate(trainer))
