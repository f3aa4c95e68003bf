"""`kb=ctd`: MEDIC as the Comparative Toxicogenomics Database (CTD) publishes it."""

from clinlab.corpus.downloads import Download, github
from clinlab.studies.link.terminologies.base import CTD_LICENCE, DownloadedTerminology


class Ctd(DownloadedTerminology):
    """The release of 6 June 2017."""

    kind = "ctd"
    download = Download(
        "ctd",
        CTD_LICENCE,
        "Davis et al. (2012), MEDIC; CTD, MDI Biological Laboratory and NC State University",
        {
            "CTD_diseases.tsv.gz": github(
                "isglobal-brge/CTDquerier",
                "fcc1cfbf561961a40d7c1b7e8a6f6f61c15cd619",
                "CTD_diseases.tsv.gz",
                "3a83865362b11f996fec18562d2e7996f66e94d01d2e0c6360770d64184e3326",
            )
        },
    )
