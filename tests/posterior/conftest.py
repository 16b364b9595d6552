import pytest

from polybn.dp._dense import dag_sums as dags
from polybn.dp._dense import pairwise


@pytest.fixture(params=[2, 13], ids=["blocks", "whole"])
def low(request, monkeypatch):
    monkeypatch.setattr(pairwise, "LOW_VARIABLES", request.param)
    monkeypatch.setattr(dags, "_LOW_VARIABLES", request.param)
