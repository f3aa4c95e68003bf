"""`kb=symptemist`: the SNOMED CT gazetteer that comes with SympTEMIST."""

from pathlib import Path

from clinlab.core.cache import StageCache
from clinlab.studies.link.datasets.symptemist import find_gazetteer
from clinlab.studies.link.terminologies.base import NamedTerminology


class SymptemistGazetteer(NamedTerminology):
    """With any other corpus than SympTEMIST, it is looked for in the cache's folder of downloads."""

    kind = "symptemist"

    def find_file(self, root: Path | None, cache: StageCache) -> Path:
        return find_gazetteer(None, cache)
