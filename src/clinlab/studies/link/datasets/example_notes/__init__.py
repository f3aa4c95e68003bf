"""`data=example_notes`: eight short notes that come with clinlab."""

from pathlib import Path

from clinlab.studies.link.data_settings import LinkDataSettings
from clinlab.studies.link.datasets.base import LinkDataset


class ExampleNotes(LinkDataset):
    """Simulated notes with model-labelled HPO codes and assertions. They are too few to measure anything."""

    kind = "example_notes"

    class Settings(LinkDataSettings):
        has_fields = False
        makes_test = False
        simulated = True

    def find_files(self) -> dict[str, Path]:
        return {split: Path(__file__).with_name(f"{split}.jsonl") for split in self.splits if split != "train"}
