import sys

import numpy as np
import pytest
from pyscipopt import SCIP_EVENTTYPE, SCIP_PARAMSETTING, Eventhdlr, Model, quicksum

from polybn.lp._ilp.lp_interrupt import interrupt_lp


def pivots_after(request):
    """Make the request while the first LP is being built, and count the pivots that still follow."""

    class Requester(Eventhdlr):
        def eventinit(self):
            self.model.catchEvent(SCIP_EVENTTYPE.ROWADDEDLP, self)

        def eventexec(self, event):
            request(self.model)

    model = Model()
    model.hideOutput()
    model.setPresolve(SCIP_PARAMSETTING.OFF)
    model.setHeuristics(SCIP_PARAMSETTING.OFF)
    variables = [model.addVar(ub=1, obj=-1) for _ in range(60)]
    for row in np.random.default_rng(0).random((60, 60)).tolist():
        model.addCons(quicksum(weight * variable for weight, variable in zip(row, variables, strict=True)) <= 5)
    model.includeEventhdlr(Requester(), "requester", "")
    model.optimize()
    return model.getNLPIterations()


@pytest.mark.skipif(sys.platform == "win32", reason="SCIP's symbols cannot be reached")
def test_it_ends_an_lp_that_scips_usual_interrupt_lets_finish():
    assert pivots_after(interrupt_lp) <= 1 < 10 < pivots_after(Model.interruptSolve)
