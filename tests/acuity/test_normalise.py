import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinlab.acuity.normalise import LowVision, to_logmar


@pytest.mark.parametrize(
    ("value", "context", "logmar"),
    [
        ("20/40", "", 0.30),
        ("6/12", "", 0.30),
        ("3/60", "", 1.30),
        ("6/7.5", "", 0.10),
        ("20/40-2", "", 0.34),
        ("20/40 −2 +1", "", 0.32),
        ("6/6+2", "", -0.04),
        ("85", "", 0.0),
        ("70 letters", "", 0.30),
        ("2", "2 ETDRS letters", 1.66),
        ("0.5", "decimal acuity", 0.30),
        ("0,5", "LogMAR", 0.5),
        ("-0.10", "", -0.1),
        ("CF at 3'", "", 1.9),
        ("Hand  Movements", "", 2.3),
        ("PL", "", 2.7),
        ("no perception of light", "", 3.0),
    ],
)
def test_values_become_logmar(value, context, logmar):
    assert to_logmar(value, context).logmar == logmar


@pytest.mark.parametrize(
    ("value", "reason"),
    [("0.5", "ambiguous"), ("NI", "no improvement"), ("130/80", "impossible"), ("6/0", "impossible"), ("x", "unread")],
)
def test_a_value_without_a_number_has_a_reason(value, reason):
    acuity = to_logmar(value)

    assert acuity.logmar is None and reason in acuity.reason


def test_low_vision_numbers_can_be_changed_and_a_distance_is_kept():
    acuity = to_logmar("CF @ 2 ft", low_vision=LowVision(counting_fingers=2.0))

    assert (acuity.logmar, acuity.distance) == (2.0, "2 ft")


@given(st.text("0123456789/+-., CFHM'", max_size=10))
def test_any_text_gives_a_number_in_range_or_a_reason(value):
    acuity = to_logmar(value)

    assert acuity.reason if acuity.logmar is None else -0.5 <= acuity.logmar <= 3
