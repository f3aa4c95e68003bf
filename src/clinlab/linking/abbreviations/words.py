"""The closed lists of words, in lower case and without accents, by which definitions are told from other text."""


def _listed(words: str) -> frozenset[str]:
    return frozenset(words.split())


FUNCTION_WORDS = _listed(
    "a an and as at by for from in into of on or the to with without "
    "al con de del e el en la las los o para por sin un una y "
    "au aux des du et le les der die das mit und"
)
NEVER_IN_A_NAME = FUNCTION_WORDS | _listed(
    "after also are before but denies had has have he her his history is it its known may no not now she since still "
    "that their then they this was were which who presenta tiene refiere su sus tras"
)
"""No name starts with one of these, and only the function words stand inside one."""
GENERIC_NOUNS = _listed("deficiency disease diseases disorder disorders syndrome syndromes")
"""A name keeps these, although its short form may have no letter for them: "von Hippel-Lindau disease (VHL)"."""

SIDES = _listed("re le od os ou rt lt bl")
"""Marks of side, which define nothing even where the initials fit: "optic disc swelling (OD)"."""
SIDES_OR_NAMES = _listed("be oi ao")
"""Both eyes, ojo izquierdo and ambos ojos; or Barrett esophagus and osteogenesis imperfecta."""
TESTS_AND_DOSES = _listed("bd bid ct cxr ecg im mr mri nad nos po pr prn sc tc tds us")
"""In brackets, these mostly say how something was found or is given."""
UNITS = _listed("cm dl kg mcg mg ml mm")

DEGREES = _listed("mild minimal minor moderate severe slight")
STATES = DEGREES | _listed(
    "absent active acute advanced asymptomatic awaiting better chronic current early good inactive likely negative new "
    "normal old ongoing pending persistent poor positive possible present previous probable recent recurrent stable "
    "suspected symptomatic unknown well worse worsening "
    "activa activo antigua estable grave leve moderada moderado previa previo severa severo"
)
"""What a note says of a disease in passing: "MS (mostly stable)"."""
RELATIVES = _listed("aunt brother daughter father husband mother sister son uncle wife madre padre")
VAGUE_NOUNS = _listed("episode episodes evaluation flare signs symptoms")
