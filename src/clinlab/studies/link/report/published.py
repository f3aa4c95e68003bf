"""The published linking figures, set beside ours with the reasons why they may not be comparable."""

from collections.abc import Iterator

from clinlab.report.comparison import Comparison
from clinlab.report.runs import Run
from clinlab.report.table import Table, columns, labels, number, sentences

CORPORA = (
    ("SympTEMIST", 1000, 11, 3.56, 2, 36),
    ("DisTEMIST", 1000, 11, 3.27, 2, 28),
    ("Quaero", 2508, 16, 1.40, 1, 15),
    ("MedMentions", 4392, 2327, 1.40, 1, 19),
)
"""The linking paper's Table 1: documents, thousands of mentions, and their mean, median and greatest length."""

_OFFICIAL_CODES = 121_760
_PAPERS_ENCODER = "SapBERT-UMLS-2020AB-all-lang-from-XLMR"
_PAPERS_LLM = "gpt-4-0125-preview"
_PAPERS_BACKBONES = ("xlm-roberta-base", "roberta-base-bne", "roberta-base-biomedical-clinical-es")
_PUBMEDBERT = "BERT-base-uncased-abstract-fulltext"

_SYMPTEMIST = (
    ("TF-IDF + SapBERT candidates", 0.445, 0.764),
    ("TF-IDF + SapBERT candidates, simplified", 0.460, 0.793),
    ("XLM-RoBERTa reranker", 0.590, 0.764),
    ("XLM-RoBERTa reranker, simplified", 0.602, 0.793),
    ("BNE reranker", 0.581, 0.764),
    ("BNE reranker, simplified", 0.595, 0.793),
    ("PubMedBERT reranker", 0.579, 0.764),
    ("PubMedBERT reranker, simplified", 0.585, 0.793),
    ("PlanTL reranker", 0.607, 0.764),
    ("PlanTL reranker, simplified", 0.636, 0.793),
    ("Second-best teams of the shared task", 0.589, None),
)
_NCBI_DISEASE = (("BioSyn", 0.911, None), ("ANGEL", 0.928, None), ("BELHD", 0.876, None))


def differences_from_paper(run: Run) -> list[str]:
    """Why a SympTEMIST run cannot be compared with the linking paper's; empty if it can."""
    config, terminology = run.config, run.get("details", "terminology") or {}
    concepts = terminology.get("concepts") or 0
    backbone = run.model_name("backbone.name")
    llm = run.get("details", "answers", "model") or config.get("llm.model")
    reasons = {
        f"it links to {concepts:,} codes, not the official {_OFFICIAL_CODES:,}": concepts != _OFFICIAL_CODES,
        "its terminology has no UMLS aliases": not terminology.get("umls_aliases"),
        "its candidates are not from TF-IDF with cross-lingual SapBERT": (
            run.model_name("encoder.name") != _PAPERS_ENCODER or config.get("candidates.kind") != "ensemble"
        ),
        "its reranker's backbone is not one of the paper's": (
            run.uses("reranker") and not (backbone in _PAPERS_BACKBONES or backbone.endswith(_PUBMEDBERT))
        ),
        f"its rewrites are not known to be from {_PAPERS_LLM}": (run.uses("simplify") and llm != _PAPERS_LLM),
        "it uses a sample of the documents": config.get("data.limit"),
    }
    return [reason for reason, applies in reasons.items() if applies]


def scores(comparison: Comparison) -> Iterator[Table]:
    """Our best system beside the published ones, if there are any for this test set."""
    dataset = comparison.runs[0].config.get("data.kind") or comparison.dataset
    if comparison.split != "test" or comparison.blind or dataset not in ("symptemist", "ncbi_disease"):
        return
    system = comparison.best_or_first(comparison.systems)
    if dataset == "symptemist":
        theirs: tuple[tuple[str, float, float | None], ...] = _SYMPTEMIST
        reasons = differences_from_paper(system.first_run)
        verdict = sentences(
            "Published rows are from the linking paper's Tables 2 and 3, which count one duplicate mention fewer.",
            f"Ours is not comparable with them: {'; '.join(reasons)}."
            if reasons
            else "Ours is comparable with them: it has the official codes, UMLS aliases and the paper's models.",
        )
    else:
        theirs = _NCBI_DISEASE
        verdict = (
            "Ours is not comparable with the published rows, since the protocols differ: it scores one-code mentions "
            "strictly, BioSyn and ANGEL follow a lenient protocol, and BELHD follows BELB's strict one."
        )
    ours = [system.mean_at("metrics", "test", measure) for measure in ("accuracy", "recall@64")]
    rows = [[*labels("this report", comparison.budgets.marked(system.label or "clinlab", system)), *ours]]
    rows += [[*labels("published", method), *map(number, figures)] for method, *figures in theirs]
    yield Table(
        f"{comparison.slug}-published",
        f"Beside the published figures: {comparison.name}",
        sentences(
            verdict,
            "Ours is the best setting on validation." if comparison.winner else None,
            comparison.seeds_note,
            comparison.caveats,
        ),
        columns("source", "system", "accuracy", "recall@64"),
        rows,
        frozenset({1}),
    )
