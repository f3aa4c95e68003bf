"""Noticing that a terminology holds qualifiers and units, which would be counted as findings."""

from collections import Counter

from clinlab.extraction.matching.language import word_lists
from clinlab.terminology.concepts import Terminology

_TYPES = frozenset({"unit", "meas value", "meas value operator", "qualifier value", "qualitative concept"})
"""As OMOP's domains, SNOMED CT's semantic tags and UMLS's semantic types name them."""
_EXAMPLES, _SAMPLED_CONCEPTS = 3, 200


def qualifier_warning(terminology: Terminology, language: str) -> str | None:
    """What to tell the user, if some of the concepts are qualifiers or units and others are not."""
    modifiers = {word for word in word_lists(language)["modifiers"] if len(word) > 1}
    concepts = terminology.concepts
    found = [
        each for each in concepts if each.name.lower() in modifiers or not _TYPES.isdisjoint(map(str.lower, each.types))
    ]
    if not 0 < len(found) < len(concepts):
        return None
    above = frozenset().union(*(terminology.ancestors(each.id) for each in found[:_SAMPLED_CONCEPTS]))
    sample = concepts[:: len(concepts) // _SAMPLED_CONCEPTS + 1]
    branches = Counter(
        code for each in sample if each.parents for code in sorted(terminology.ancestors(each.id) - above)
    )
    if terminology.has_omop_ids:
        fix = "Keep only the domains that you want, such as 'kb.where.domain_id=[Condition]'."
    elif branches:
        root = max(branches, key=lambda code: (branches[code], -len(terminology.ancestors(code))))
        fix = f"Keep only the branches that you want, such as 'kb.roots=[{root}]' for {terminology.names_of([root])}."
    else:
        fix = "If you do not want them, remove their rows, or choose rows with kb.where."
    examples = ", ".join(each.name for each in found[:_EXAMPLES])
    return f"The terminology has qualifiers or units, such as {examples}, and each mention of one is counted. {fix}"
