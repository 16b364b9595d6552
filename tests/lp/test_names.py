from polybn import lp


def test_every_public_name_exists():
    assert all(hasattr(lp, name) and name in dir(lp) for name in lp.__all__)
    assert not hasattr(lp, "missing")
