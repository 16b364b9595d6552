import pytest

import polybn
from polybn.dp._dense import dag_sums as dags
from summing import all_scores
from support import as_local_scores


def test_cancellation_is_an_error_and_not_a_figure(monkeypatch):
    forward = dags._forward

    def spoiled(*arguments):
        tables, log_total = forward(*arguments)
        tables.before[place] *= 1 + 1e-6
        return tables, log_total

    monkeypatch.setattr(dags, "_forward", spoiled)
    for place, message in [(-1, "backward total differ"), (3, "parent sets are off")]:  # noqa: B007
        with pytest.raises(polybn.CheckError, match=f"{message}.*cancelled"):
            polybn.posterior(as_local_scores(all_scores(0, 4, 0.0)), over="dags")
