"""Which notes an extraction run reads."""

from clinlab.core.settings import UserPath
from clinlab.studies.link.data_settings import LinkDataSettings


class ExtractDataSettings(LinkDataSettings):
    """The keys under `data`. The datasets are those of the linking study."""

    kind: str = "none"
    notes: UserPath | None = None
    """Notes without annotations, from which a finder may learn. They are never scored."""
