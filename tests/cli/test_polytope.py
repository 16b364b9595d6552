import json

from laboratory import hull
from polybn._cli import run_command


def test_the_command(capsys):
    def run(*arguments):
        assert run_command(["polytope", *arguments]) == 0
        return capsys.readouterr().out

    counts = {"vertices": 11, "facets": 13, "edges": 33, "inclusion_edges": 21}
    assert json.loads(run("3", "--json"))["counts"] == counts
    assert "3 × c(ab) ≥ 0" in run("3", "--list", "facets", "--orbits")
    assert "valid, not a facet" in run("3", "--examine", "c(ab) + c(ac) <= 2")
    document = json.loads(run("3", "--neighbours", "ab,cb", "--examine", "c(abc) <= 1/2", "--json"))
    assert len(document["neighbours"]) == len(hull(3).neighbours([("a", "b"), ("c", "b")]))
    assert document["examined"][0]["inequality"]["terms"] == [[["a", "b", "c"], 1]]
    assert (document["examined"][0]["valid"], document["examined"][0]["inequality"]["bound"]) == (False, "1/2")
    relaxed = run("3", "--space", "family", "--relaxation", "non-negativity", "--relaxation", "cluster")
    assert "26 vertices" in relaxed
    assert run_command(["polytope", "6"]) == run_command(["polytope", "5", "--list", "facets"]) == 2
    assert "at most 4 variables" in capsys.readouterr().err
