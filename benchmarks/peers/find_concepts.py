"""One side of the extraction benchmark: MedCAT, FastHPOCR or clinlab, each run in its own environment.

Times are seconds of CPU. Finding is timed on the first pass over the texts, after a few others as a warm-up.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from time import process_time
from typing import Any

Find = Callable[[list[str]], list[list[tuple[int, int, str]]]]


def medcat(task: dict[str, Any]) -> Find:
    """Without word vectors, so it cannot tell apart the concepts that share a name."""
    import pandas
    from medcat.cat import CAT
    from medcat.config import Config
    from medcat.model_creation.cdb_maker import CDBMaker
    from medcat.vocab import Vocab

    rows = [(code, name, "A" if n else "P") for code, names, _ in task["concepts"] for n, name in enumerate(names)]
    config, table = Config(), pandas.DataFrame(rows, columns=["cui", "name", "name_status"])
    cat = CAT(cdb=CDBMaker(config).prepare_csvs([table], full_build=True), vocab=Vocab(), config=config)
    return lambda texts: [
        [(each["start"], each["end"], each["cui"]) for each in cat.get_entities(text)["entities"].values()]
        for text in texts
    ]


def fasthpocr(task: dict[str, Any]) -> Find:
    """With longest matches, which is its better setting here."""
    from FastHPOCR.cr.CRIndexKB import CRIndexKB
    from FastHPOCR.HPOAnnotator import HPOAnnotator
    from FastHPOCR.IndexHPO import IndexHPO

    words_of = defaultdict(list)

    def words_of_a_cluster(_: CRIndexKB, cluster: str, clusters: dict[str, str]) -> list[str]:
        if not words_of:
            for word, own in clusters.items():
                words_of[own].append(word)
        return list(words_of[cluster])

    # Its own method reads every word for each cluster, which takes over ten minutes. This one gives the same index.
    CRIndexKB.compileClusterList = words_of_a_cluster
    IndexHPO(task["ontology"], ".").index()
    annotator = HPOAnnotator("hp.index")
    return lambda texts: [
        [(each.getStartOffset(), each.getEndOffset(), each.getHPOUri()) for each in annotator.annotate(text, True)]
        for text in texts
    ]


def clinlab(task: dict[str, Any]) -> Find:
    from clinlab.extraction.matching.matcher import Matcher
    from clinlab.terminology.concepts import Concept, Terminology

    concepts = [Concept(code, name, tuple(others), parents=tuple(up)) for code, (name, *others), up in task["concepts"]]
    matcher = Matcher.build(Terminology(concepts))
    return lambda texts: [[(each.start, each.end, each.code) for each in found] for found in matcher.find_all(texts)]


task = json.loads(Path(sys.argv[1]).read_text())
started = process_time()
find = {"MedCAT": medcat, "FastHPOCR": fasthpocr, "clinlab": clinlab}[task["system"]](task)
answer: dict[str, Any] = {"build": process_time() - started}
find(task["warm_up"])
started = process_time()
answer["found"] = find(task["texts"])
answer["find"] = process_time() - started
if task["scored"] is not None:
    answer["found"] = find(task["scored"])
Path(sys.argv[2]).write_text(json.dumps(answer))
