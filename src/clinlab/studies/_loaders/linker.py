"""Opening a linker's folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from clinlab.studies.link.linker import Linker


class LinkerLoader:
    """Opens the model folders that a linking run leaves."""

    kind = "linker"

    def load(self, folder: Path, trainer: Mapping[str, Any], llm: Mapping[str, Any]) -> Linker:
        return Linker.load(folder, trainer=trainer, llm=llm)
