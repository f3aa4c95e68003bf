"""`data=symptemist`: the linking task of SympTEMIST."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.core.records import Split
from clinlab.corpus.downloads import Download, fetch, github
from clinlab.studies.link.datasets.base import LinkDataset, PublishedCorpusSettings
from clinlab.studies.link.finding import find

if TYPE_CHECKING:
    from clinlab.corpus.document import Corpus
    from clinlab.corpus.documents import Documents

_VALIDATION_LIST = "validation_documents"
_TABLES: dict[Split, tuple[str, str]] = {"train": ("subtask2_complete", "txt"), "test": ("subtask2", "test_txt")}
"""For each split, how the name of the official table ends, and the folder of its reports in a repacked copy."""


class Symptemist(LinkDataset):
    """Spanish case reports whose symptoms are linked to SNOMED CT. Validation is the part of train that xMEN uses."""

    kind = "symptemist"
    Settings = PublishedCorpusSettings
    download = Download(
        "symptemist",
        "CC BY 4.0; the list of validation documents is xMEN's, under Apache-2.0",
        "Lima-López et al. (2023), Overview of SympTEMIST at BioCreative VIII",
        {
            "symptemist_validation_docs.txt": github(
                "hpi-dhc/xmen",
                "f863e204a637ca825defe2d69ffb2e2d78da90ea",
                "benchmarks/benchmark/symptemist_validation_docs.txt",
                "18b233b575ab95790cceea7069682fe45d2bb1ea6ac234468a8fa0cb3eca4aad",
            )
        },
        own_copy="Download symptemist-complete_240208.zip from https://zenodo.org/records/10635215.",
    )

    def find_files(self) -> dict[str, Path]:
        tables = {split: table for split, (table, _) in self._tables_and_reports.items()}
        reports = {f"{split}_texts": _packed(texts) for split, (_, texts) in self._tables_and_reports.items()}
        return {**tables, _VALIDATION_LIST: self._find_validation_list(), **reports}

    def read(self) -> "Corpus":
        from clinlab.corpus.assembly import refuse_leaks
        from clinlab.corpus.text import read_lines

        parts = {split: self._every_report(*files) for split, files in self._tables_and_reports.items()}
        refuse_leaks(self.kind, parts)
        held_out = {line.strip().removesuffix(".txt") for _, line in read_lines(self.files[_VALIDATION_LIST])}
        if not held_out & {document.id for document in parts["train"]}:
            raise ClinlabError(
                f"{self.files[_VALIDATION_LIST]} names no document of {self.files['train']}. "
                "It must list the validation documents, one on each line."
            )
        parts["validation"] = parts["train"].keep(lambda document: document.id in held_out, counts=False)
        parts["train"] = parts["train"].keep(lambda document: document.id not in held_out)
        return self.corpus_of(parts, check_leaks=False)

    def terminology_file(self, kind: str) -> Path | None:
        return find_gazetteer(self.settings.root, self.cache) if kind == self.kind else None

    @cached_property
    def _root(self) -> Path:
        return _own_copy(self.settings.root, self.cache)

    @cached_property
    def _tables_and_reports(self) -> dict[Split, tuple[Path, Path]]:
        """For train, and for test if it is wanted: the table of mentions, and the reports that it points into."""
        return {split: self._find_table(split) for split in _TABLES if split == "train" or split in self.splits}

    def _find_table(self, split: Split) -> tuple[Path, Path]:
        ending, folder = _TABLES[split]
        name = f"symptemist_tsv_{split}_{ending}.tsv"
        table = find(self._root, name, f"linking_{split}.tsv")
        if table is None:
            raise ClinlabError(
                f"data.root: {self._root} holds neither {name} nor linking_{split}.tsv. {self.download.own_copy}"
            )
        if table.name.lower().startswith(name):
            return table, table.parent.parent / "subtask1-ner" / "txt"
        unpacked = table.with_name(folder)
        return table, unpacked if unpacked.is_dir() else table.with_name("texts.tar.gz") / folder

    def _find_validation_list(self) -> Path:
        (name,) = self.download.files
        beside = next((folder / name for folder in (self._root, self._root.parent) if (folder / name).is_file()), None)
        return beside or find(self._root, name) or fetch(self.download, [name], self.cache)[name]

    def _every_report(self, table: Path, texts: Path) -> "Documents":
        """The documents of a table of mentions, and after them those that have none, which the corpus counts too."""
        from clinlab.corpus.notes import read_notes
        from clinlab.corpus.reading import read_documents

        documents = read_documents(table, "table", texts=texts, labels=self.settings.labels)
        annotated = {document.id.casefold() for document in documents}
        others = [note for note in read_notes(texts) if note.id.casefold() not in annotated]
        return documents.like([*documents, *sorted(others, key=lambda note: note.id)])


def find_gazetteer(given: Path | None, cache: StageCache) -> Path:
    root = _own_copy(given, cache)
    # The publisher spells it "gazetter".
    if found := find(root, "symptemist_gazett*.tsv", "*gazett*.tsv"):
        return found
    raise ClinlabError(f"{root} holds no gazetteer. {Symptemist.download.own_copy} Or set kb.path.")


def _own_copy(root: Path | None, cache: StageCache) -> Path:
    folder = cache.area("downloads") / "symptemist"
    if root is None and not (folder.is_dir() and find(folder, "*.tsv")):
        raise ClinlabError(
            f"SympTEMIST needs your own copy. {Symptemist.download.own_copy} "
            f"Set data.root to that file, or put it in {folder}."
        )
    return root or folder


def _packed(path: Path) -> Path:
    """The archive that holds a path, if one does. Hashing it whole is quicker than unpacking it to hash a part."""
    whole = next(place for place in (path, *path.parents) if place.exists())
    return whole if whole.is_file() else path
