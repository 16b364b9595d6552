"""Models as JSON and for bnlearn, and what a format cannot hold."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from given import AWKWARD, awkward_model, mixed_frame, renamings, result_with
from scipy import stats

import polybn

MIXED_EDGES = [("A", "B"), ("A", "X"), ("B", "Y"), ("X", "Y"), ("A", "Y"), ("Y", "Z"), ("X", "Z")]


def test_the_json_of_a_mixed_model_gives_its_likelihood(tmp_path):
    frame = mixed_frame(200)
    model = result_with(frame, MIXED_EDGES).fit(frame)
    model.export(tmp_path / "m.json")
    document = json.loads((tmp_path / "m.json").read_text())
    cpds, total = document["cpds"], 0.0
    for row in frame.to_dict("records"):
        for name, cpd in cpds.items():
            place = 0
            for parent in (parent for parent in cpd["parents"] if "levels" in cpds[parent]):
                place = place * len(cpds[parent]["levels"]) + cpds[parent]["levels"].index(row[parent])
            if "levels" in cpd:
                total += np.log(cpd["probabilities"][place][cpd["levels"].index(row[name])])
            else:
                mean = sum(values[place] * row.get(term, 1) for term, values in cpd["coefficients"].items())
                total += stats.norm.logpdf(row[name], mean, cpd["variance"][place] ** 0.5)
    assert total == pytest.approx(model.log_likelihood(frame))
    assert (document["nodes"], document["arcs"]) == (list(frame), [list(edge) for edge in MIXED_EDGES])


def run_r(script, folder):
    done = subprocess.run(["Rscript", "-e", script], cwd=folder, capture_output=True, text=True)
    if "no package called" in done.stderr:
        pytest.skip("needs the R package bnlearn")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with bnlearn")
@pytest.mark.parametrize("columns", ["ABC", "XYZ", "ZYXCBA", "AZ"])
def test_bnlearn_finds_the_same_likelihood_and_edges(columns, tmp_path):
    frame = mixed_frame(300).assign(C=lambda rows: np.where(rows.Z > 0, "up", "down"))[list(columns)]
    edges = [edge for edge in [*MIXED_EDGES, ("B", "C"), ("A", "C")] if set(edge) <= set(columns)]
    model = result_with(frame, edges).fit(frame)
    model.export(tmp_path / "m.R"), model.export(tmp_path / "m.txt"), frame.to_csv(tmp_path / "t.csv", index=False)
    script = """library(bnlearn); source("m.R")
        stopifnot(isTRUE(all.equal(model2network(readLines("m.txt")), bn.net(model))))
        cat(format(logLik(model, read.csv("t.csv", stringsAsFactors = TRUE)), digits = 15))"""
    assert float(run_r(script, tmp_path)) == pytest.approx(model.log_likelihood(frame))


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with bnlearn")
def test_names_stay_text_in_r(tmp_path):
    _, changes = renamings(lambda: awkward_model().export(tmp_path / "m.R"))
    printed = run_r('source("m.R"); writeLines(names(model), useBytes = TRUE)', tmp_path)
    assert printed.splitlines() == [changes.get((None, name), str(name)) for name in AWKWARD]


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda result, model: result.export("g.xyz"), "Unsupported file extension"),
        (lambda result, model: result.export("g.bif"), "fit them first"),
        (lambda result, model: result.export("g.txt", kind="cpdag"), "cannot hold undirected"),
        (lambda result, model: result.export("g.dot", kind="pdag"), "Unknown kind"),
        (lambda result, model: model.export("g.bif"), "BIF cannot take this conditional Gaussian model.*json"),
        (lambda result, model: model.to_pgmpy(), "pgmpy cannot take.*bnlearn"),
        (lambda result, model: model.to_pyagrum(), "pyAgrum cannot take"),
    ],
)
def test_a_format_that_cannot_hold_it_says_so(use, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = result_with(frame := mixed_frame(100), [("A", "X")], undirected=[("A", "X")])
    with pytest.raises(polybn.OptionError, match=cause):
        use(result, result.fit(frame))
    assert not list(tmp_path.iterdir())
