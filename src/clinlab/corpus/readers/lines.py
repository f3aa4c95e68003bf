"""A list of mentions in a text file, one on each line."""

from clinlab.corpus.readers._mention_lists import lone_mention
from clinlab.corpus.readers.base import Match, Reader, ReaderOutput
from clinlab.corpus.sources import SourceFile
from clinlab.corpus.text import read_lines


class LinesReader(Reader):
    """Reads each line as one mention, whose id is the number of the line."""

    kind = "lines"
    suffixes = (".txt", ".text")
    streams = True

    def recognise(self, file: SourceFile) -> Match:
        """Nothing tells such a list from a note, so the user has to name this format."""
        return Match.NO

    def read_file(self, file: SourceFile) -> ReaderOutput:
        prefix = "" if file.is_named else f"{file.id}-"
        for number, line in read_lines(file):
            if line.strip():
                yield lone_mention(f"{prefix}{number}", line.strip(), f"{file}, line {number}")
