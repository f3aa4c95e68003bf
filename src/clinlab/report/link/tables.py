"""Corpus statistics (the paper's Table 1), rerankers (its Table 3), and results for kinds of mention."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from clinlab.report import published
from clinlab.report.evidence import Evidence, Pair
from clinlab.report.family import Family, System, caveats
from clinlab.report.runs import Run
from clinlab.report.table import Cell, Column, Table, columns, difference, labels, mark_best, number, sentences
from clinlab.report.variation import Settings, label
from clinlab.store.records import SPLITS

_LENGTHS = {"mean": ".2f", "median": "g", "max": "d"}
SIMPLIFICATION_KEYS = ("simplify", "llm")
RERANKER_KEYS = ("reranker", "backbone", "optimizer", "trainer")


def corpora(families: Sequence[Family]) -> Iterator[Table]:
    described = {family.name: (run, run.corpus()) for family in families for run in family.runs[:1] if run.corpus()}
    if not described:
        return
    rows = [_corpus_row(name, run, corpus) for name, (run, corpus) in described.items()]
    for name, documents, mentions, *lengths in published.CORPORA:
        sizes = [number(documents, ",d"), Cell(f"{mentions} K", 1000 * mentions, numeric=True), *[number(None)] * 4]
        rows.append([Cell(f"{name} (published)"), *sizes, *map(number, lengths, _LENGTHS.values())])
    units = [
        f"In {name}, the documents are {c['unit']}." for name, (_, c) in described.items() if c["unit"] != "documents"
    ]
    yield Table(
        "link-table1-corpora",
        "Corpus statistics (linking Table 1)",
        sentences(
            "Mention length is in tokens between white space, without composite mentions.",
            *units,
            "Published rows are from the linking paper, which gives their mentions in thousands.",
            caveats([run for run, _ in described.values()]),
        ),
        [
            *columns("Corpus", "Documents"),
            *columns("all", *SPLITS, "composite", group="Mentions"),
            *columns(*_LENGTHS, group="Mention length"),
        ],
        rows,
        frozenset({len(described)}),
    )


def _corpus_row(name: str, run: Run, corpus: dict) -> list[Cell]:
    whole = corpus["all"]
    sizes = [
        whole["documents"],
        whole["spans"],
        *(corpus["splits"].get(split, {}).get("spans") for split in SPLITS),
        whole.get("composite"),
    ]
    lengths = whole["mention_length"] or {}
    return [
        Cell(name),
        *(number(size, ",d", [run.name]) for size in sizes),
        *(number(lengths.get(measure), spec, [run.name]) for measure, spec in _LENGTHS.items()),
    ]


def subsets(family: Family) -> Iterator[Table]:
    """Seen, unseen and composite mentions, and NIL answers, in each split."""
    measures = {
        "seen": {"mentions": ",.0f", "accuracy": ".3f", "recall@64": ".3f"},
        "unseen": {"mentions": ",.0f", "accuracy": ".3f", "recall@64": ".3f"},
        "composite": {"mentions": ",.0f", "accuracy": ".3f", "f1": ".3f", "false_splits": ",.0f"},
        "nil": {"answers": ",.0f", "correct": ",.0f", "accuracy": ".3f"},
    }
    notes = {
        "seen": "A mention is seen if train has one with the same text.",
        "composite": "Composite mentions are scored as sets of codes: accuracy asks for the whole set, and F1 counts"
        " codes. False splits are one-code mentions that were given several.",
        "nil": "NIL accuracy is over all one-code mentions, with NO_CODE right for those that cannot be linked.",
    }
    for split in ("test", "validation"):
        found = [
            kind
            for kind, specs in measures.items()
            if any(run.get("metrics", split, kind, next(iter(specs))) for run in family.runs)
        ]
        if not found:
            continue
        paths = [(kind, name, spec) for kind in found for name, spec in measures[kind].items()]
        heads = [Column(name.replace("_", " ").replace("f1", "F1"), _heading(kind)) for kind, name, _ in paths]
        yield Table(
            f"{family.slug}-subsets-{split}",
            f"Kinds of mention in the {split} set of {family.name}",
            sentences(
                notes["seen"], *(notes.get(kind) for kind in found if kind != "seen"), family.seeds, family.caveats
            ),
            [*family.key_columns(), *heads],
            [
                family.key_cells(system) + [system.figure("metrics", split, *path, spec=spec) for *path, spec in paths]
                for system in family.systems
            ],
        )


def _heading(kind: str) -> str:
    return "NIL" if kind == "nil" else kind.capitalize()


def simplifies(system: System) -> bool:
    return system.first.config.get("simplify.kind", "none") != "none"


def reranks(system: System) -> bool:
    return system.first.config.get("reranker.kind", "none") != "none"


def rerankers(evidence: Evidence) -> Iterator[Table]:
    family = evidence.family
    if not any(map(reranks, family.systems)):
        return
    sides = [side for side in (False, True) if any(simplifies(system) == side for system in family.systems)]
    groups: dict[Settings, dict[bool, list[System]]] = defaultdict(lambda: defaultdict(list))
    for system in filter(reranks, family.systems):
        groups[system.variant.apart_from(*SIMPLIFICATION_KEYS)][simplifies(system)].append(system)
    chosen = [{side: family.pick(systems) for side, systems in group.items()} for group in groups.values()]
    p_values = evidence.test([Pair(pair[True], pair[False]) for pair in chosen if len(pair) == 2])

    def figures(pair: dict[bool, System], measure: str) -> list[Cell]:
        return [pair[side].figure("metrics", family.split, measure) if side in pair else number(None) for side in sides]

    # Every reranker of one retrieval setting starts from the same candidates.
    bases: dict[str, dict[bool, System]] = defaultdict(dict)
    for pair in chosen:
        for side, system in pair.items():
            bases[label(system.variant.apart_from(*SIMPLIFICATION_KEYS, *RERANKER_KEYS))].setdefault(side, system)
    names = [["Candidates", settings or _candidates_name(family)] for settings in bases]
    names += [_reranker_name(next(iter(pair.values()))) for pair in chosen]
    grid = [figures(pair, "recall@1") for pair in bases.values()] + [figures(pair, "accuracy") for pair in chosen]
    marked = zip(*map(mark_best, zip(*grid, strict=True)), strict=True)
    rows = [[*labels(*name), *cells] for name, cells in zip(names, marked, strict=True)]
    heads = ["Simplification" if side else "No simplification" for side in sides]
    if len(sides) == 2:
        heads += ["Δ", "p"]
        tested = [p_values[Pair(pair[True], pair[False])] if len(pair) == 2 else number(None) for pair in chosen]
        for row, p in zip(rows, [number(None)] * len(bases) + tested, strict=True):
            row += [difference(row[-1], row[-2]), p]
    several = any(len(systems) > 1 for group in groups.values() for systems in group.values())
    yield Table(
        f"{family.slug}-table3-rerankers",
        f"Reranking on {family.name} (linking Table 3)",
        sentences(
            "Recall@1 of the candidates, and accuracy after reranking; the highest in each column is bold.",
            "Of several ways to simplify, each row shows its best on validation." if several else None,
            family.seeds,
            family.test_note if len(sides) == 2 else None,
            family.caveats,
        ),
        [*columns("Stage", "Model"), *columns(*heads, group=f"{family.split.capitalize()} accuracy")],
        rows,
        frozenset({len(bases)}),
        main=len(family.systems) > 1,
    )


def _reranker_name(system: System) -> list[str]:
    named = {"reranker", "backbone", "backbone.name"}
    settings = {key: value for key, value in system.variant.apart_from(*SIMPLIFICATION_KEYS) if key not in named}
    backbone = system.first.model_name("backbone.name")
    return [
        f"Reranked ({system.first.config['reranker.kind']})",
        ", ".join(filter(None, [backbone, label(settings.items())])),
    ]


def _candidates_name(family: Family) -> str:
    return family.runs[0].result["choices"].get("candidates", "")
