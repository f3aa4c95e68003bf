"""`kb=medic`: the MEDIC vocabulary of diseases."""

from clinlab.corpus.downloads import Download, github
from clinlab.studies.link.terminologies.base import CTD_LICENCE, DownloadedTerminology


class Medic(DownloadedTerminology):
    """The release of 6 July 2012, which holds every id in NCBI Disease."""

    kind = "medic"
    download = Download(
        "medic",
        CTD_LICENCE,
        "Davis et al. (2012), MEDIC; in the layout of BioSyn, Sung et al. (2020)",
        {
            "medic_06Jul2012.txt": github(
                "dmis-lab/BioSyn",
                "c984e904e8c17bf9fa24e75c8bd80025efc43d6d",
                "preprocess/resources/medic_06Jul2012.txt",
                "4cee49829be79b7b71492ad275ea9373250446f15bbf485d728bde39dbffa156",
            )
        },
    )
