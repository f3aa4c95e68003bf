import pytest

from clinlab.core.effects import inactive_keys
from clinlab.terminology.settings import TerminologySettings


@pytest.mark.parametrize(
    ("given", "table_keys_count", "umls_keys_count"),
    [
        ({"kind": "hpo"}, False, False),
        ({"kind": "hpo", "umls": {"path": "META"}}, False, True),
        ({"path": "x"}, True, True),
        ({"path": "x", "format": "gazetteer"}, True, False),
        ({"path": "x", "format": "obo"}, False, False),
        ({"path": "x", "format": "umls"}, False, True),
    ],
)
def test_the_keys_of_tables_and_of_umls_count_only_where_they_may_be_read(given, table_keys_count, umls_keys_count):
    inactive = inactive_keys(TerminologySettings(**given))

    assert {key not in inactive for key in ("separator", "columns.code")} == {table_keys_count}
    assert {key not in inactive for key in ("umls.languages", "umls.suppressed")} == {umls_keys_count}
    assert "umls.path" not in inactive
