import pytest

from clinlab.runs.overrides import normalise, parse
from clinlab.studies.link.settings import LinkSettings


@pytest.mark.parametrize("key", ["kb.roots", "kb.where.code"])
@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("[401.10, 250.00,'1.50']", ["401.10", "250.00", "1.50"]),
        (
            "[900000000000207008,A00-B99,HP:0000118,0389,1E10]",
            ["900000000000207008", "A00-B99", "HP:0000118", "0389", "1E10"],
        ),
        ("[Fièvre,1.10]", ["Fièvre", "1.10"]),
        ("401.10", "401.10"),
        ("null", None),
    ],
)
def test_a_code_in_a_list_reaches_the_settings_as_it_was_typed(key, typed, meant):
    assert parse(normalise(f"{key}={typed}", LinkSettings, {}, sweeping=False)).value() == meant
