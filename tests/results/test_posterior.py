import json
import pickle

import pandas as pd
import pytest

import polybn
from polybn._cli import run_command
from summing import close
from support import random_frame


def test_it_prints_its_prior_keeps_odd_names_and_pickles():
    names = [0, ("t", 1), "größe"]
    frame = random_frame(1, 3, 200).set_axis(pd.Index(names, tupleize_cols=False), axis=1)
    post = polybn.posterior(frame, over="dags")
    assert "Exact" in str(post)
    assert "over DAGs" in str(post)
    assert "over orders" in str(polybn.posterior(frame))
    assert list(post.edges.index) == list(post.edges.columns) == list(post.sample(1)[0]) == names
    copy = pickle.loads(pickle.dumps(post))
    assert copy.log_predictive(frame[:2]).equals(post.log_predictive(frame[:2]))
    assert post.predict(frame[:2], ("t", 1)).sum(axis=1).tolist() == pytest.approx([1, 1])


def test_the_command(tmp_path, capsys):
    frame, path = polybn.datasets.asia(300, seed=1)[0], str(tmp_path / "t.csv")
    frame.to_csv(path, index=False)
    assert run_command(["posterior", path, "--over", "dags", "--ess", "4", "--json"]) == 0
    document, post = json.loads(capsys.readouterr().out), polybn.posterior(frame, over="dags", score=polybn.BDeu(4))
    close(document["edges"], post.edges)
    assert (document["variables"], document["exact"]) == (list(frame), True)
    assert run_command(["posterior", path, "--method", "mcmc", "--draws", "50", "--export", f"{path}.csv"]) == 0
    assert "APPROXIMATE" in capsys.readouterr().out
    assert pd.read_csv(f"{path}.csv", index_col=0).shape == (8, 8)
    assert run_command(["posterior", path, "--draws", "50"]) == 2
    assert "go with --method mcmc" in capsys.readouterr().err
