import pytest

from laboratory import COUNTEREXAMPLE, hull
from polybn import lp


@pytest.mark.parametrize(("n", "reduced"), [(2, 1), (3, 8), (4, 117)])
def test_the_stronger_conjecture_holds_up_to_four(n, reduced):
    body = hull(n, "standard")
    assert sum(body.examine(each).is_facet for each in lp.inequalities("specific", n)) == reduced
    assert set(lp.polyhedron(n, ["specific", "non-specific"], space="standard").vertices) == set(body.vertices)


def test_the_stronger_conjecture_fails_for_five():
    face = hull(5).examine(COUNTEREXAMPLE)
    assert (face.valid, face.is_facet, len(face.tight), face.classes) == (True, True, 59, ())
    assert str(face.inequality) == COUNTEREXAMPLE
    weaker, stronger = (hull(5).examine(COUNTEREXAMPLE.replace("16", bound)) for bound in ("17", "15"))
    assert (weaker.valid, weaker.is_facet, weaker.dimension) == (True, False, -1)
    assert (stronger.valid, stronger.is_facet, set(stronger.violated)) == (False, False, set(face.tight))
    assert hull(5).examine(lp.Cluster(list("abc"), k=2)).classes == ("non-specific", "k-cluster")
