"""From a file to reports, pictures and exported models, on the command line."""

import json
import os
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest
from given import mixed_frame

import polybn
from polybn._cli import run_command

ASIA = str(Path(__file__).parents[2] / "examples" / "asia.csv")


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nx.to_pandas_edgelist(polybn.datasets.asia(1)[1]).to_csv("truth.csv", index=False)
    return lambda command, file, options: (
        run_command([command, file, *options.split(), "--no-progress"]),
        *capsys.readouterr(),
    )


def files():
    return {file.name for file in Path().iterdir()} - {"truth.csv"}


@pytest.mark.parametrize("command", ["solve", "verify"])
def test_the_files_are_those_of_the_library(command, run):
    names = ["m.bif", "m.json", "m.R", "g.dot", "g.graphml", "g.csv", "g.txt"]
    options = "--report r.html --known truth.csv --smoothing 2 --export cpdag=c.csv --plot n.svg --plot dag=d.png"
    options += " --plot history=h.svg --plot difference=x.svg" + "".join(f" --export {name}" for name in names)
    code, out, err = run(command, ASIA, options + " --json")
    result = polybn.verify(ASIA).dp if command == "verify" else polybn.solve(ASIA)
    comparison = polybn.compare(result, "truth.csv")
    assert (code, err) == (0, "")
    assert files() == {*names, "r.html", "c.csv", "n.svg", "d.png", "h.svg", "x.svg"}
    assert json.loads(out)["comparison"]["shd"] == comparison.shd > 0
    for name in names:
        result.fit(ASIA, smoothing=2).export(f"library-{name}")
        assert Path(name).read_text() == Path(f"library-{name}").read_text()
    assert pd.read_csv("c.csv", index_col=0).equals(nx.to_pandas_adjacency(result.cpdag, dtype=int))
    assert "missing" in Path("x.svg").read_text() and "bound" in Path("h.svg").read_text()
    page = Path("r.html").read_text()
    assert f"known CPDAG: {comparison.shd}" in page and ("The engines agree" in page) == (command == "verify")


def test_a_posterior_has_the_same_outputs(run):
    options = "--report r.html --known truth.csv --export p.csv --export m.bif --plot n.svg --plot heatmap=h.svg"
    code, out, _ = run("posterior", ASIA, options)
    post = polybn.posterior(ASIA)
    assert code == 0 and files() == {"r.html", "p.csv", "m.bif", "n.svg", "h.svg"}
    assert pd.read_csv("p.csv", index_col=0).to_numpy() == pytest.approx(post.edges.to_numpy())
    assert str(polybn.compare(post, "truth.csv")) in out and "Edge probabilities" in Path("r.html").read_text()
    post.fit(ASIA).export("library.bif")
    assert Path("m.bif").read_text() == Path("library.bif").read_text()


def test_the_model_is_fitted_to_the_table_as_the_search_saw_it(run):
    frame = mixed_frame(300).assign(note="x")
    frame.loc[0, "X"] = None
    frame.to_csv("t.csv", sep="|", index=False)
    code, out, err = run("solve", "t.csv", "--sep | --missing drop --exclude note --export m.json")
    dropped, ban = err.splitlines()
    assert (code, dropped) == (0, "Warning: Dropped 1 of 300 rows for missing values.") and "--score glm" in ban
    assert "2 discrete ('A', 'B'), 3 continuous" in out
    assert json.loads(Path("m.json").read_text())["nodes"] == list("ABXYZ")


def test_one_output_that_fails_costs_no_other(run):
    mixed_frame(300).to_csv("t.csv", index=False)
    code, out, err = run("solve", "t.csv", "--export m.bif --export m.json --known truth.csv --report r.html -o r.json")
    assert code == 2 and out.startswith("Optimal network") and files() == {"t.csv", "m.json", "r.html", "r.json"}
    assert "Error: BIF cannot take" in err and "Error: Unknown variable of the known graph" in err


@pytest.mark.parametrize(
    ("file", "options", "cause"),
    [
        (ASIA, "--export m.xyz", "Unsupported file extension"),
        (ASIA, "--export cpdag=m.bif", "cannot hold a CPDAG"),
        (ASIA, "--export no/folder/m.bif", "folder"),
        (ASIA, "--export m.json -o m.json", "Two outputs"),
        (ASIA, "--export truth.csv --known truth.csv", "input file"),
        ("truth.csv", "--export ./truth.csv", "input file"),
        ("absent.jkl", "--export m.bif", "need the table"),
        (ASIA, "--constraints k.json --export k.json", "input file"),
        (ASIA, "--plot p.gif", ".svg, .png or .pdf"),
        (ASIA, "--plot heatmap=p.svg", "The kinds are cpdag, dag, history, difference"),
        (ASIA, "--plot difference=p.svg", "--known"),
        (ASIA, "--report r.txt", ".html"),
        (ASIA, "--known absent.csv", "No such file"),
        (ASIA, "--plot p.svg --around lunk", "nearest is 'lung'"),
        (ASIA, "--plot history=p.svg --around lung", "add --plot"),
        (ASIA, "--plot p.svg --part ancestors", "add --around"),
        (ASIA, "--compare-with-constraints", "add --known"),
        (ASIA, "--smoothing -1", "smoothing"),
    ],
)
def test_a_bad_request_fails_before_the_work(file, options, cause, run):
    code, out, err = run("solve", file, options)
    assert (code, out, err.count("\n"), files()) == (2, "", 1, set()) and cause in err


def test_the_command_loads_no_library_that_it_has_no_use_for(tmp_path):
    script = "import sys, polybn._cli as cli; assert not cli.run_command(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "solve", ASIA, "--export", tmp_path / "m.bif"]
    loaded = subprocess.run(command, capture_output=True, check=True, text=True).stdout.splitlines()[-1].split()
    assert "pandas" in loaded and not {"pyscipopt", "networkx", "matplotlib", "pygraphviz", "sklearn", "pgmpy"} & set(
        loaded
    )


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        *[("solve", flag) for flag in ("-o {}/r.json", "--export {}/m.bif", "--plot {}/p.svg", "--report {}/r.html")],
        ("scores", "-o {}/s.jkl"),
        ("posterior", "--export {}/p.csv"),
    ],
)
def test_a_folder_that_is_not_writable_is_refused_before_the_work(command, flag, run):
    (folder := Path("locked")).mkdir(mode=0o555)
    if os.access(folder, os.W_OK) and not (folder := Path("/proc")).is_dir():  # an administrator may write there
        pytest.skip("needs a folder that cannot be written to")
    code, out, err = run(command, "absent.csv", flag.format(folder))
    assert (code, out) == (2, "") and "its folder is not writable" in err


@pytest.mark.parametrize("command", ["solve", "verify", "posterior"])
def test_a_part_and_a_comparison_under_the_constraints(command, run):
    options = "--leaves smoke --known truth.csv --compare-with-constraints --report r.html --json"
    code, out, _ = run(command, ASIA, f"{options} --plot n.svg --plot difference=d.svg --around xray")
    comparison, page = json.loads(out)["comparison"], Path("r.html").read_text()
    assert code == 0 and sorted(comparison["ruled_out"]) == [["smoke", "bronc"], ["smoke", "lung"]]
    assert comparison["with_constraints"] and 0.5 < comparison["adjacency_recall"] < 1
    assert f"under the constraints: {comparison['shd']}" in page and "Data: asia.csv, 1,000 rows." in page
    for picture in (Path("n.svg").read_text(), Path("d.svg").read_text()):
        assert ">either<" in picture and ">smoke<" not in picture


@pytest.mark.parametrize("command", ["solve", "verify"])
def test_long_lists_are_printed_in_full_on_request(command, run):
    Path("s.jkl").write_text("60\n" + "".join(f"v{number} 1\n-1 0\n" for number in range(60)))
    Path("k.csv").write_text("".join(f"v0,v{number}\n" for number in range(1, 60)))
    short, full = (run(command, "s.jkl", f"--known k.csv {flag}")[1] for flag in ("", "--full"))
    assert "v59" not in short and full.count("v59") == (2 if command == "solve" else 1)
