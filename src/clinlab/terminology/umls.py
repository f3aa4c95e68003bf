"""The UMLS Metathesaurus, as a terminology and as a source of aliases for another. Its files are streamed."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from clinlab.core.errors import ClinlabError, suggest
from clinlab.corpus.text import read_lines
from clinlab.terminology.codes import parts
from clinlab.terminology.concepts import ConceptCollector, Terminology, tidy
from clinlab.terminology.settings import UmlsSettings

logger = logging.getLogger(__name__)

CUI, LAT, TS, STT, ISPREF, SCUI, SAB, CODE, STR, SUPPRESS = 0, 1, 2, 4, 6, 9, 11, 13, 14, 16
_CONSO_COLUMNS, _STY_COLUMNS, _CUI_COLUMNS = 18, 6, 7
TYPES_FILE, HISTORY_FILE = "MRSTY.RRF", "MRCUI.RRF"
_CONCEPT_IDS = "CUI"
# A translation has a source name of its own, and may hold codes that the original has retired.
_ORIGINALS = {"SCTSPA": "SNOMEDCT_US"}


def find_mrconso(path: Path) -> Path:
    if not path.is_dir():
        return path
    for name in ("MRCONSO.RRF", "MRCONSO.RRF.gz", "META/MRCONSO.RRF", "META/MRCONSO.RRF.gz"):
        if (path / name).is_file():
            return path / name
    raise ClinlabError(f"{path} holds no MRCONSO.RRF. Give that file, or the META folder of a UMLS release.")


def find_beside(mrconso: Path, name: str) -> Path | None:
    """Another file of the release, if it lies beside the file of strings."""
    return next((file for each in (name, f"{name}.gz") if (file := mrconso.with_name(each)).is_file()), None)


def read_umls(path: Path, settings: UmlsSettings) -> ConceptCollector:
    """Concepts by CUI. A concept's name is its preferred string in the first language that it has."""
    types = _semantic_types(path, settings)
    wanted = _of_sources(path, settings.sources) if settings.sources else None
    collector = ConceptCollector()
    names: dict[str, tuple[int, str]] = {}
    for row in _strings(path, settings, collector.left_out):
        cui = row[CUI]
        if (wanted is not None and cui not in wanted) or (settings.types and cui not in types):
            collector.left_out["strings_of_other_sources_or_types"] += 1
            continue
        preferred = (row[TS], row[STT], row[ISPREF]) == ("P", "PF", "Y")
        rank = 2 * settings.languages.index(row[LAT]) + (not preferred)
        if cui not in names or rank < names[cui][0]:
            names[cui] = rank, row[STR]
        collector.add(cui, [row[STR]])
    for cui, (_, name) in names.items():
        collector.add(cui, [name], types.get(cui, ()), preferred=True)
    if history := find_beside(path, HISTORY_FILE):
        collector.add_successors(_merged_into(history))
    return collector


def _merged_into(history: Path) -> dict[str, set[str]]:
    """For each retired CUI, those that it was merged into. A broader or a related concept does not stand for it."""
    successors = defaultdict(set)
    for retired, _, relation, _, _, successor, *_ in _rows(history, _CUI_COLUMNS):
        if relation == "SY":
            successors[retired].add(successor)
    return dict(successors)


def add_umls_aliases(terminology: Terminology, path: Path, settings: UmlsSettings) -> Terminology:
    """Give each concept the strings, from any source, of the UMLS concepts that its main id belongs to."""
    places = _places_by_cui(terminology, path, settings.sources)
    added = defaultdict(list)
    for row in _strings(path, settings, Counter()):
        for place in places.get(row[CUI], ()):
            added[place].append(row[STR])
    concepts = [
        replace(concept, synonyms=tidy([*concept.aliases, *added.pop(place)])[1:]) if place in added else concept
        for place, concept in enumerate(terminology.concepts)
    ]
    gained = sum(len(new.synonyms) - len(old.synonyms) for old, new in zip(terminology.concepts, concepts, strict=True))
    return replace(terminology, concepts=concepts, umls_aliases=gained)


def _places_by_cui(terminology: Terminology, path: Path, sources: list[str] | None) -> dict[str, set[int]]:
    matches = _matches(terminology, path)
    held = {source: len({place for _, place in pairs}) for source, pairs in matches.items()}
    summary = ", ".join(f"{source} ({held[source]:,})" for source in sorted(held, key=held.__getitem__)[::-1][:5])
    if not held:
        raise ClinlabError(f"{path} has none of the terminology's codes. Check the release, or unset kb.umls.path.")
    if sources:
        chosen = {_ORIGINALS.get(source.upper(), source.upper()) for source in sources} & held.keys()
    else:
        # Numbers recur across vocabularies with other meanings, so only the one that has the most of them is used.
        chosen = {source for source in held if held[source] == max(held.values())}
    if not chosen or (not sources and len({frozenset(matches[source]) for source in chosen}) > 1):
        raise ClinlabError(
            f"Set kb.umls.sources to the vocabulary whose codes the terminology uses. {path} has them in {summary}."
        )
    logger.info("UMLS aliases are matched through the codes of %s.", ", ".join(sorted(chosen)))
    places = defaultdict(set)
    for source in chosen:
        for cui, place in matches[source]:
            places[cui].add(place)
    return places


def _matches(terminology: Terminology, path: Path) -> dict[str, set[tuple[str, int]]]:
    """For each source, the CUIs and the places of the concepts whose main id it uses."""
    places: dict[str, int] = {}
    for place, concept in enumerate(terminology.concepts):
        code = parts(concept.id)[1]
        # UMLS keeps the prefix of OBO ids and the dot of ICD-10 codes.
        dotted = [f"{code[:3]}.{code[3:]}"] if code[:1].isalpha() else []
        places |= dict.fromkeys([concept.id, code, *dotted], place)
    matches = defaultdict(set)
    for row in _rows(path, _CONSO_COLUMNS):
        if row[CUI] in places:
            matches[_CONCEPT_IDS].add((row[CUI], places[row[CUI]]))
        for code in (row[CODE], row[SCUI]):
            if code in places:
                matches[_ORIGINALS.get(row[SAB], row[SAB])].add((row[CUI], places[code]))
    return matches


def _of_sources(path: Path, sources: list[str]) -> set[str]:
    wanted = {source.upper() for source in sources}
    present, cuis = set(), set()
    for row in _rows(path, _CONSO_COLUMNS):
        present.add(row[SAB])
        if row[SAB] in wanted:
            cuis.add(row[CUI])
    for source in wanted - present:
        raise ClinlabError(f"kb.umls.sources names {source}, which {path} does not have. {suggest(source, present)}")
    return cuis


def _semantic_types(mrconso: Path, settings: UmlsSettings) -> dict[str, tuple[str, ...]]:
    """The names of each concept's types, for the concepts that have one of the types asked for."""
    path = find_beside(mrconso, TYPES_FILE)
    if path is None:
        if settings.types:
            raise ClinlabError(f"kb.umls.types needs MRSTY.RRF beside {mrconso}. Put it there, or unset the key.")
        return {}
    types: dict[str, tuple[str, ...]] = {}
    names: dict[str, str] = {}
    kept = set()
    for cui, identifier, _, name, *_ in _rows(path, _STY_COLUMNS):
        types[cui] = (*types.get(cui, ()), names.setdefault(identifier, name))
        if settings.types and identifier in settings.types:
            kept.add(cui)
    for identifier in set(settings.types or ()) - names.keys():
        raise ClinlabError(f"kb.umls.types names {identifier}, which {path} does not have. Give ids such as T047.")
    return {cui: types[cui] for cui in kept} if settings.types else types


def _strings(path: Path, settings: UmlsSettings, left_out: Counter[str]) -> Iterator[list[str]]:
    present = set()
    for row in _rows(path, _CONSO_COLUMNS):
        present.add(row[LAT])
        if row[LAT] not in settings.languages:
            left_out["strings_in_other_languages"] += 1
        elif not settings.suppressed and row[SUPPRESS] != "N":
            left_out["suppressed_strings"] += 1
        else:
            # The bar separates fields, so UMLS writes one inside a string as an entity.
            row[STR] = row[STR].replace("&#x7C;", "|")
            yield row
    for language in settings.languages:
        if present and language not in present:
            raise ClinlabError(
                f"{path} has no strings in {language}, only in {', '.join(sorted(present))}. "
                "Set kb.umls.languages, or use a UMLS subset that has that language."
            )


def _rows(path: Path, columns: int) -> Iterator[list[str]]:
    for number, line in tqdm(read_lines(path), desc=path.name, unit=" rows", unit_scale=True, disable=None, delay=2):
        row = line.strip().split("|")
        # Every row ends in a bar, which some tools drop.
        if len(row) == columns or (len(row) == columns + 1 and not row[-1]):
            yield row
        elif row != [""]:
            raise ClinlabError(
                f"{path}, line {number}: expected {columns} fields separated by |, as UMLS writes them. "
                "Use the file from the release as it is; it may have been cut short."
            )
