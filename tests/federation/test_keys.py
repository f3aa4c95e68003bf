import pytest

from clinlab.core.errors import ClinlabError
from clinlab.federation.deployment.keys import Keyring, make_keys


def test_renewing_the_certificate_locks_out_no_site_that_took_its_folder_away(tmp_path):
    keys = tmp_path / "keys"
    make_keys(keys, ["us", "server"], hosts=["localhost"])
    site = Keyring((keys / "us").rename(tmp_path / "hospital"), "us", ["server"])

    for other in ("server", "newcomer"):
        with pytest.raises(ClinlabError, match="Leave us out of the names"):
            make_keys(keys, ["us", other])
    make_keys(keys, ["server"], hosts=["localhost"])

    assert Keyring(keys / "server", "server", ["us"]).signed_by("us", b"parcel", site.sign(b"parcel"))


def test_a_deleted_key_is_replaced_for_everyone(tmp_path):
    before = make_keys(tmp_path, ["us", "uk"])
    (tmp_path / "us" / "us.key").unlink()

    after = make_keys(tmp_path, ["us", "uk"])

    assert (after["us"] == before["us"], after["uk"] == before["uk"]) == (False, True)
    assert (tmp_path / "uk" / "us.pub").read_text() == (tmp_path / "us" / "us.pub").read_text()
