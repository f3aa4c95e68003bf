"""Lists of words that help to tell definitions from other text. They are in lower case and have no accents."""


def _word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


FUNCTION_WORDS = _word_set(
    "a an and as at by for from in into of on or the to with without "
    "al con de del e el en la las los o para por sin un una y "
    "au aux des du et le les der die das mit und"
)
NEVER_IN_A_NAME = FUNCTION_WORDS | _word_set(
    "after also are before but denies had has have he her his history is it its known may no not now she since still "
    "that their then they this was were which who presenta tiene refiere su sus tras"
)
"""No name starts with one of these, and only the function words may occur inside a name."""
GENERIC_NOUNS = _word_set("deficiency disease diseases disorder disorders syndrome syndromes")
"""A name keeps these, although its short form may have no letter for them: "von Hippel-Lindau disease (VHL)"."""

SIDES = _word_set("re le od os ou rt lt bl")
"""These mark a side of the body. They define nothing, even where the initials fit: "optic disc swelling (OD)"."""
SIDES_OR_NAMES = _word_set("be oi ao")
"""These mark a side (both eyes, ojo izquierdo, ambos ojos) or name a disease (Barrett esophagus, for example)."""
TESTS_AND_DOSES = _word_set("bd bid ct cxr ecg im mr mri nad nos po pr prn sc tc tds us")
"""In brackets, these mostly say how something was found or is given."""
UNITS = _word_set("cm dl kg mcg mg ml mm")

DEGREES = _word_set("mild minimal minor moderate severe slight")
STATES = DEGREES | _word_set(
    "absent active acute advanced asymptomatic awaiting better chronic current early good inactive likely negative new "
    "normal old ongoing pending persistent poor positive possible present previous probable recent recurrent stable "
    "suspected symptomatic unknown well worse worsening "
    "activa activo antigua estable grave leve moderada moderado previa previo severa severo"
)
"""Words that describe the state of a disease, and do not name one: "MS (mostly stable)"."""
RELATIVES = _word_set("aunt brother daughter father husband mother sister son uncle wife madre padre")
VAGUE_NOUNS = _word_set("episode episodes evaluation flare signs symptoms")
