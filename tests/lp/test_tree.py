import numpy as np
import pytest

import polybn
from polybn._base.run import Run, Stop
from polybn._base.standing import Standing
from polybn._search.components import whole_part
from polybn.lp import model, separation
from polybn.lp.engine import solve_ilp
from polybn.lp.root import Root
from polybn.lp.rows import no_rows
from polybn.lp.tree import Tree
from support import as_local_scores, as_table, assert_acyclic, optimum, random_constraints, random_scores, random_table


def bare_tree(standing, run, scip_heuristics=False):
    """No root, no deletion and no heuristic of ours: the handler alone has to keep SCIP right."""
    table = standing.table
    return Tree(standing, np.arange(table.families), no_rows(table), run, lambda point, work: None, scip_heuristics)


@pytest.mark.parametrize("scip_heuristics", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_scip_equals_dp_with_ties_pruned_families_and_constraints(seed, scip_heuristics):
    n = 4 + seed % 7
    constraints = polybn.Constraints(**{**random_constraints(seed, n), "required": ()}) if seed % 2 else None
    scores = as_local_scores(random_scores(seed, n, ties=seed % 3 == 0))
    table = whole_part(polybn.local_scores(scores, constraints=constraints)._table).table
    standing = Standing(table)
    bare_tree(standing, Run(), scip_heuristics).solve()
    assert_acyclic(table, standing.choice)
    assert standing.prover == "ilp"
    assert standing.score == pytest.approx(optimum(table), abs=1e-6)


@pytest.mark.parametrize("without", ["separation", "the LP"])
@pytest.mark.parametrize("seed", range(4))
def test_enforcement_alone_is_enough(seed, without, monkeypatch):
    if without == "separation":
        monkeypatch.setattr(separation.Point, "cuts", lambda point, most: no_rows(table))
    else:
        monkeypatch.setitem(model._SETTINGS, "lp/solvefreq", -1)
    table = random_table(seed, 5, families=4)
    standing = Standing(table)
    bare_tree(standing, Run()).solve()
    assert_acyclic(table, standing.choice)
    assert standing.score == pytest.approx(optimum(table), abs=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_the_root_and_the_whole_engine(seed):
    table = random_table(seed, 8 + seed % 7, families=25)
    best, root = optimum(table), Root(Standing(table), Run())
    first = root.best.bound
    while root.step():
        assert root.best.bound >= best - 1e-9
    assert root.best.bound < first

    standing = Standing(table)
    solve_ilp(standing, Run())
    assert standing.prover == "ilp"
    assert standing.score == pytest.approx(best, abs=1e-6)


def test_more_than_64_variables_in_one_model():
    parts = [random_scores(seed, 7, families=4) for seed in range(10)]
    scores = [
        {frozenset(10 * p + i for p in s): x for s, x in parts[i][v].items()} for v in range(7) for i in range(10)
    ]
    standing = Standing(as_table(scores))
    solve_ilp(standing, Run())
    assert standing.score == pytest.approx(sum(optimum(as_table(part)) for part in parts), abs=1e-6)


@pytest.mark.parametrize("callback", ["separate", "enforce", "check", "improve"])
def test_an_error_in_a_callback_is_raised_and_proves_nothing(callback, monkeypatch):
    def fail(*arguments):
        raise ZeroDivisionError

    monkeypatch.setattr(separation.Point, "cuts", lambda point, most: no_rows(standing.table))
    monkeypatch.setattr(Tree, callback, fail)
    standing = Standing(random_table(2, 9))
    with pytest.raises(ZeroDivisionError):
        bare_tree(standing, Run()).solve()
    assert standing.prover is None


@pytest.mark.parametrize("steps", [0, 1, 3, 8])
def test_a_stopped_tree_leaves_a_true_bound(steps):
    class ShortRun(Run):
        left = steps

        def spend(self, work):
            self.left -= 1
            if self.left < 0:
                self.interrupt()
            self.check()

    standing = Standing(random_table(0, 14, families=40))
    with pytest.raises(Stop):
        bare_tree(standing, ShortRun()).solve()
    assert_acyclic(standing.table, standing.choice)
    assert standing.score <= optimum(standing.table) + 1e-9 <= standing.bound + 2e-9
