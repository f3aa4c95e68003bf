"""`data=ncbi_disease`: the NCBI Disease corpus."""

from pathlib import Path

from clinlab.core.records import SPLITS
from clinlab.corpus.downloads import Download, fetch, github
from clinlab.studies.link.datasets.base import LinkDataset, PublishedCorpusSettings
from clinlab.studies.link.finding import find

_NCBI_REPOSITORY = ("spyysalo/ncbi-disease", "5a266c6fc76fb2b5184cfa397ff0a5ecdb133aec")


class NcbiDisease(LinkDataset):
    """English abstracts whose disease mentions are linked to MeSH and OMIM, in the official splits."""

    kind = "ncbi_disease"
    format = "pubtator"
    Settings = PublishedCorpusSettings
    download = Download(
        "ncbi_disease",
        "public domain",
        "Doğan, Leaman and Lu (2014), the NCBI Disease corpus",
        {
            "NCBItrainset_corpus.txt": github(
                *_NCBI_REPOSITORY,
                "original-data/train/NCBItrainset_corpus.txt",
                "f311381b28a6d0f641f57f4a963bb83619c2bdec5cd9caabb1381f894d5db817",
            ),
            "NCBIdevelopset_corpus.txt": github(
                *_NCBI_REPOSITORY,
                "original-data/devel/NCBIdevelopset_corpus.txt",
                "02db559974624ae9cbe6cd95d64d953e6926bb63afb6b25b63e53bd8b41a4b55",
            ),
            "NCBItestset_corpus.txt": github(
                *_NCBI_REPOSITORY,
                "original-data/test/NCBItestset_corpus.txt",
                "61c8050bf6979ef7b943ec1158dfc03b651ea3367d4c37356f9de4841e85c9a3",
            ),
        },
    )

    def find_files(self) -> dict[str, Path]:
        names = dict(zip(SPLITS, self.download.files, strict=True))
        return {split: self._find_or_fetch(names[split]) for split in self.splits}

    def _find_or_fetch(self, name: str) -> Path:
        root = self.settings.root
        return (root and find(root, name)) or fetch(self.download, [name], self.cache, root)[name]
