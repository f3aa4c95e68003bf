"""`data=acuity`: simulated eye-clinic notes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from clinlab.acuity.settings import SimulatorSettings
from clinlab.core.hashing import digest
from clinlab.studies.ner.data_settings import NerDataSettings
from clinlab.studies.ner.datasets.base import NerDataset

if TYPE_CHECKING:
    from clinlab.corpus.document import Corpus


class SimulatedAcuity(NerDataset):
    """Notes with visual acuities, as a site in the United States and one in the United Kingdom would write them."""

    kind = "acuity"
    sites = ("us", "uk")

    class Settings(NerDataSettings):
        has_fields = False
        makes_test = False
        simulated = True

        simulator: SimulatorSettings = SimulatorSettings()

    def hashes(self, site: str) -> dict[str, str]:
        from clinlab.acuity.simulator import VERSION

        return {"data.simulator": digest(VERSION)}

    def read(self, site: str) -> "Corpus":
        from clinlab.acuity.simulator import simulate_site

        return simulate_site(site, self.settings.simulator, self.splits, self.settings.limit)

    def check(self, sites: Sequence["Corpus"]) -> None:
        """Nothing is checked: the simulator gives both sites the same labels, and different notes."""
