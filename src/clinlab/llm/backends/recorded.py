"""llm=recorded: answers that are read from a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import model_validator

from clinlab.core.hashing import digest_path
from clinlab.core.settings import UserPath
from clinlab.llm.settings import LlmSettings

if TYPE_CHECKING:
    from clinlab.llm.recorded import Recording


class RecordedBackend:
    """Gives the answers in a file. It asks no model, so it is never built: a run reads `Settings.recording`."""

    kind = "recorded"

    class Settings(LlmSettings):
        is_recorded = True
        input_key = "path"

        path: UserPath | None = None
        """The answers: what `clinlab answers export` wrote, or a table with the columns mention and answer."""

        @model_validator(mode="after")
        def _names_a_file(self) -> Self:
            if self.path is None:
                raise ValueError("llm=recorded reads its answers from a file. Set llm.path.")
            return self

        @property
        def _file(self) -> Path:
            assert self.path
            return self.path

        @property
        def is_table(self) -> bool:
            return ".json" not in "".join(self._file.suffixes).lower()

        def input_hashes(self) -> dict[str, str]:
            return {"llm": digest_path(self._file)}

        def recording(self) -> "Recording":
            from clinlab.llm.recorded import recording_of_export, recording_of_table

            return (recording_of_table if self.is_table else recording_of_export)(self._file, self.model)
