"""The files of an official release, whose columns are fixed."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import ClassVar

from tqdm import tqdm

from clinlab.core.errors import ClinlabError
from clinlab.core.hashing import digest
from clinlab.corpus.codes import check_code
from clinlab.corpus.readers.base import Match
from clinlab.corpus.sources import ARCHIVES, SourceFile, as_source, holds_several, walk
from clinlab.corpus.spreadsheet_changes import SPREADSHEET_DIGITS
from clinlab.corpus.tables import InputRow, open_table, plain_name
from clinlab.terminology.hashing import digest_file
from clinlab.terminology.readers.base import HIERARCHY, TerminologyReader

RELEASE_SUFFIXES = (".txt", ".csv", ".tsv")
ReleaseFiles = dict[str, list[SourceFile]]
"""The files of a release that are read, by their role."""


class ReleaseReader(TerminologyReader):
    """The base of the readers whose terminology comes as a folder or an archive of several tables."""

    main_role: ClassVar[str]
    """The role of the file that holds the terms. A file that the user names alone has this role."""
    main_file: ClassVar[str]
    """What messages call that file."""
    hierarchy_role: ClassVar[str | None] = None
    """The role of the files that give nothing but the parents of concepts, if the format has such files."""
    release_suffixes: ClassVar[tuple[str, ...]] = RELEASE_SUFFIXES
    reads_inner_zips: ClassVar[bool] = False
    """Whether one terminology may come as several downloads, whose zip files lie in one folder."""
    reads_where = True

    def by_role(self, files: Iterable[SourceFile], path: Path) -> ReleaseFiles:
        """Those of the files under a path that belong to this format."""
        raise NotImplementedError

    def files_around(self, main: Path) -> ReleaseFiles:
        """The other files of the release, if the user names only its main file."""
        return {}

    def files(self, path: Path) -> ReleaseFiles:
        if not holds_several(path):
            return self.files_around(path) | {self.main_role: [as_source(path)]}
        files = self.by_role(chain(walk(path, self.release_suffixes), self._in_zips(path)), path)
        if self.main_role not in files:
            raise ClinlabError(f"{path} holds no {self.main_file}. Check kb.path.")
        return files

    def only_file(self, path: Path) -> SourceFile:
        """The main file of a format that has no other. A zip beside its unpacked content counts once."""
        first, *others = self.files(path)[self.main_role]
        for other in others:
            if other.name != first.name or other.read() != first.read():
                raise ClinlabError(f"{path} holds both {first.relative} and {other.relative}. Add one to kb.path.")
        return first

    def recognise_release(self, path: Path) -> Match:
        if self.by_role(walk(path, self.release_suffixes), path):
            return Match.LIKELY
        # A folder that is a release of another format may hold any zip files.
        with suppress(ClinlabError):
            return Match.SUFFIX if self.by_role(self._in_zips(path), path) else Match.NO
        return Match.NO

    def _in_zips(self, path: Path) -> Iterator[SourceFile]:
        if self.reads_inner_zips and path.is_dir():
            for archive in sorted(path.glob("[!.]*.[zZ][iI][pP]")):
                yield from walk(archive, self.release_suffixes)

    def hashes(self, path: Path) -> dict[str, str]:
        """Only the files that are read are hashed, and not the gigabytes of others beside them."""
        if path.is_file() and path.name.lower().endswith(ARCHIVES):
            return super().hashes(path)
        roles = sorted(self.files(path).items())
        hashes = [(role, [digest_file(Path(file.location)) for file in files]) for role, files in roles if files]
        hierarchy = [each for each in hashes if each[0] == self.hierarchy_role]
        others = [each for each in hashes if each not in hierarchy]
        return {"terminology": digest(others)} | ({HIERARCHY: digest(hierarchy)} if hierarchy else {})


def read_fields(
    source: SourceFile, names: Sequence[str], *, optional: int = 0
) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each row's line, and its cells under these headings. With tabs, quote marks are text.

    A row may lack its last `optional` cells, since editors trim the tabs before empty ones.
    """
    # One column may be asked for twice, in two spellings.
    columns = {plain_name(name): name for name in reversed(names)}
    table = open_table(source, {name: [name] for name in columns.values()}, [*columns.values()][::-1]).without_quoting()
    cells_of, width = itemgetter(*(table.places[columns[plain_name(name)]] for name in names)), table.width
    for line, cells in tqdm(table.cells(), desc=source.name, unit=" rows", unit_scale=True, disable=None, delay=2):
        if len(cells) != width:
            if problem := InputRow(line, cells, table).problem():
                raise problem
            if len(cells) < width - optional:
                raise ClinlabError(
                    f"{source}, line {line}: the row has {len(cells)} of the header's {width} cells. "
                    "Use the file from the release as it is; it may have been cut short."
                )
            cells += [""] * optional
        yield line, cells_of(cells)


def checked_id(cell: str, source: SourceFile, line: int) -> str:
    """An id of a release, which is a whole number."""
    if cell.isdigit() and len(cell) <= SPREADSHEET_DIGITS:
        return cell
    where = f"{source}, line {line}"
    code = check_code(cell, where).removesuffix(".0")
    if not code.removeprefix("-").isdigit():
        raise ClinlabError(f"{where}: an id is not a whole number. Use the file from the release as it is.")
    return code
