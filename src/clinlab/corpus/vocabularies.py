"""The names of the usual vocabularies, as corpora and terminologies write them in the heading of a column of codes."""

# fmt: off
_NAMES = (
    "snomed(?:ct)?", "sct", r"(?:icd|cie)(?:9|10|11|o3?)?(?:20\d\d)?(?:cm|gm|pcs)?", "ctv3", "cpt4?", "opcs4?", "mesh",
    "medic", "omim", "umls", "hpo", "rxnorm", "rxcui", "loinc", "meddra", "mondo", "doid", "orpha(?:net)?", "atc",
    "chebi", "omop", "ncbigene", "ncbitaxonomy",
)
# fmt: on
AMBIGUOUS_NAME = "read|hp"
"""Names that may mean something else in a corpus. There they count only with a word such as "code" after them."""
VOCABULARY_HEADING = (
    rf"(?:{'|'.join(_NAMES)})(?:concept)?(?:id|code|cui)?|(?:{AMBIGUOUS_NAME})(?:concept)?(?:id|code|cui)"
)
"""A pattern for headings such as snomed_code and MeSH ID, after `plain_name` has removed case, spaces and marks."""
