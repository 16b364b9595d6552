import pytest

import polybn
from polybn import lp


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("c(ba)+2*c(a, c) - 0.5c(abc)<=1", "c(ab) + 2c(ac) - 1/2 c(abc) ≤ 1"),
        ("1 + u() ≥ u(a) - 2/3 u(ab)", "u(∅) - u(a) + 2/3 u(ab) ≥ -1"),
        ("eta(lung|smoke) + η(a|bc) + eta(a|smoke,) == 1", "η(a|smoke,) + η(a|bc) + η(lung|smoke) = 1"),
        ('c(age >= 65, "x (cm), y") - c(ab) + c(ab) >= 1', 'c(age >= 65,"x (cm), y") ≥ 1'),
    ],
)
def test_text_is_read_and_printed(text, printed):
    assert str(lp.Inequality(text)) == printed
    assert lp.Inequality(printed) == lp.Inequality(text)


@pytest.mark.parametrize(
    "text",
    ["", "c(ab)", "c(ab) <=", "c(ab) < 1", "0 <= c(ab) <= 1", "c(ab) c(ac) <= 1", "c(ab) + u(ab) <= 1", "1 <= 2",
     "c(a) <= 1", "c(aa) <= 1", "eta(ab) <= 1", "eta(a|a) <= 1", "1/0 c(ab) <= 1", "c(ab <= 1", "c(a,,b) <= 1"],
)  # fmt: skip
def test_bad_text_is_refused(text):
    with pytest.raises(polybn.OptionError):
        lp.Inequality(text)
