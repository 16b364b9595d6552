"""Record what a release promises: its public names, arguments and flags, and files that it saved.

To record a release, run this file with that release of polybn on the path:

    python tests/helpers/release.py tests/release/COMMIT

It uses only public names and the `cli` group, so that it runs against every release.
"""

import _thread
import inspect
import json
import sys
import tempfile
import threading
import warnings
from pathlib import Path

import click
import numpy as np
import pandas as pd

import polybn
from polybn._cli import cli

MODULES = (polybn, polybn.datasets, polybn.dp, polybn.lp)
ODD_NAMES = ["a b", 'say "x", <b>', "Δx", 7, 2.5, ("t", 1), "7", "line\nbreak"]


def public_objects():
    return {f"{module.__name__}.{name}": getattr(module, name) for module in MODULES for name in module.__all__}


def members(cls):
    """The public attributes and methods that polybn's own classes give to `cls`, with None for an instance's field."""
    own = [base for base in cls.__mro__ if base.__module__.startswith("polybn")]
    names = {name for base in own for name in [*vars(base), *inspect.get_annotations(base)]}
    return {name: inspect.getattr_static(cls, name, None) for name in sorted(names) if not name.startswith("_")}


def arguments(function):
    """For each public argument: its kind, its position if it has one, and its default as text."""
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # a class with a built-in constructor
        return {}
    found = {}
    for position, (name, parameter) in enumerate(parameters.items()):
        if not name.startswith("_") and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            place = None if parameter.kind is parameter.KEYWORD_ONLY else position
            default = None if parameter.default is parameter.empty else repr(parameter.default)
            found[name] = [parameter.kind.name.lower(), place, default]
    return found


def names():
    """Every public name, with its arguments if it can be called."""
    found = {}
    for name, value in public_objects().items():
        found[name] = arguments(value) if callable(value) else {}
        for member, own in members(value).items() if inspect.isclass(value) else ():
            found[f"{name}.{member}"] = arguments(own) if inspect.isfunction(own) else {}
    return found


def flags():
    """For each command and flag: how many values it takes, whether it repeats or is required, and its choices."""
    context = click.Context(cli)
    commands = {f"polybn {name}": cli.get_command(context, name) for name in cli.list_commands(context)}
    found = {}
    for name, command in {"polybn": cli, **commands}.items():
        found[name], positions = {}, iter(range(99))
        for option in command.get_params(click.Context(command, **cli.context_settings)):
            is_argument = isinstance(option, click.Argument)
            for flag in [f"argument {next(positions)}"] if is_argument else option.opts + option.secondary_opts:
                found[name][flag] = {
                    "values": 0 if getattr(option, "is_flag", False) else option.nargs,
                    "repeats": option.multiple,
                    "required": option.required,
                    "choices": list(getattr(option.type, "choices", ())),
                }
    return found


def describe_result(result):
    """Everything that a result holds, as text, so that the type of each name counts too."""
    fields = "score log_prior bound gap status engine at_limit times warnings types history".split()  # noqa: SIM905
    graphs = {kind: getattr(result, kind) for kind in ("dag", "cpdag")}
    settings = dict(result.settings)
    constraints = settings.pop("constraints")
    rules = ("required", "forbidden", "allowed", "layers", "roots", "leaves")
    return {
        **{field: repr(getattr(result, field)) for field in fields},
        **{kind: repr([list(graph), sorted(map(repr, graph.edges))]) for kind, graph in graphs.items()},
        **{f"settings.{name}": repr(value) for name, value in settings.items()},
        **{f"constraints.{rule}": repr(getattr(constraints, rule)) for rule in rules},
    }


def describe_scores(scores):
    return {"variables": repr(scores.variables), "families": sorted(map(repr, scores))}


def tables():
    """A discrete, a continuous and a mixed table. `RandomState` gives the same numbers in every NumPy release."""
    rng = np.random.RandomState(0)
    bits = [rng.rand(200) < 0.5]
    for _ in range(7):
        bits.append(bits[rng.randint(len(bits))] ^ (rng.rand(200) < 0.15))
    bits[3] = (bits[1] & bits[2]) ^ (rng.rand(200) < 0.05)
    discrete = pd.DataFrame({name: np.where(bit, "yes", "no") for name, bit in zip("abcdefgh", bits, strict=True)})
    x, y, z = rng.randn(3, 200)
    continuous = pd.DataFrame({"x": x, "y": y, "z": x - 2 * y + z})
    return discrete, continuous, discrete[["a", "b"]].assign(x=x + 3 * bits[0], y=y + x * (1 + bits[0]))


def documents(folder):
    """The JSON that has no loader: models and posteriors. Ties are broken by layers."""
    discrete, continuous, mixed = tables()
    found = {}
    for name, data in {"discrete": discrete[list("abcd")], "continuous": continuous, "mixed": mixed}.items():
        result = polybn.solve(data, constraints=polybn.Constraints(layers=list(data.columns)))
        result.fit(data, smoothing=1).export(folder / "model.json")
        found[f"model-{name}"] = (folder / "model.json").read_text(encoding="utf-8")
    few = discrete[list("abcd")].set_axis(pd.Index(ODD_NAMES[2:6], tupleize_cols=False), axis=1)
    rules = polybn.Constraints(forbidden=[(7, 2.5)], roots=["Δx"])
    limits = {"threads": 1, "memory_limit": "1GiB"}
    found["posterior-orders"] = polybn.posterior(few, constraints=rules, parent_prior="size", **limits).to_json()
    found["posterior-dags"] = polybn.posterior(continuous, over="dags", score=polybn.BGe(), **limits).to_json()
    return found


def _results(folder):
    discrete, continuous, mixed = tables()
    odd = discrete.set_axis(pd.Index(ODD_NAMES, tupleize_cols=False), axis=1)
    a, b, c, d, e, f, g, h = ODD_NAMES
    every_rule = polybn.Constraints(
        required=[(b, c)],
        forbidden=[(c, d)],
        allowed=[(parent, child) for parent in ODD_NAMES for child in ODD_NAMES if parent != child and parent != g],
        layers=[[a, b], [e, f]],
        roots=[a],
        leaves=[h],
    )
    incomplete = discrete.assign(a=discrete.a.where(discrete.index > 3))
    yield "odd-names", polybn.solve(odd, constraints=every_rule, max_parents={d: 1, f: 0}, parent_prior={(a, f): 3})
    yield "size-prior", polybn.solve(discrete, score=polybn.BDeu(ess=10), parent_prior="size", max_parents=None)
    yield "dropped-rows", polybn.solve(incomplete, missing="drop", exclude=["h"], max_parents=1, seed=3)
    yield "continuous", polybn.solve(continuous, score="bge", method="dp")
    yield "mixed", polybn.solve(mixed, method="ilp", time_limit=600, memory_limit="1GiB", threads=1)
    yield "own-score", polybn.solve(mixed, score=lambda data, child, parents: float(len(parents) == 1))
    yield "imset", polybn.solve(discrete[list("abcd")], formulation="imset")
    yield "inequalities", polybn.solve(discrete[list("abcd")], inequalities=["c(a,b) + c(a,c) <= 1"])
    yield "second-class", polybn.top_classes(discrete[list("abcd")], k=2)[1]
    hard = _hard_scores(folder / "hard.jkl")
    yield "time-limit", polybn.solve(hard, method="ilp", time_limit=0.5)
    yield "memory-limit", polybn.solve(hard, method="ilp", memory_limit="200kB")
    threading.Timer(1, _thread.interrupt_main).start()
    yield "interrupted", polybn.solve(hard, method="ilp")


def _hard_scores(path, n=50, families=150):
    rng, lines = np.random.RandomState(1), [str(n)]
    for child in range(n):
        sets = {tuple(sorted(rng.permutation([v for v in range(n) if v != child])[:4])) for _ in range(families)}
        lines += [f"{child} {len(sets) + 1}", "-20 0"]
        lines += [f"{-5 - 10 * rng.rand():.2f} 4 {' '.join(map(str, parents))}" for parents in sets]
    path.write_text("\n".join(lines))
    return polybn.read_scores(path)


def record(folder, scratch):
    def write(name, value):
        entries = (f"{json.dumps(key)}: {json.dumps(item, ensure_ascii=False)}" for key, item in value.items())
        (folder / name).write_text("{\n" + ",\n".join(entries) + "\n}\n", encoding="utf-8")

    folder.mkdir(parents=True)
    write("names.json", names())
    write("flags.json", flags())
    contents = {}
    for name, result in _results(scratch):
        result.save(folder / f"result-{name}.json")
        contents[f"result-{name}.json"] = describe_result(polybn.load_result(folder / f"result-{name}.json"))
    scores = polybn.local_scores(tables()[0][list("abcd")].set_axis(["a", "Δx", "7", "b.c"], axis=1), prune=False)
    for name, numbered in {"named.jkl": False, "numbered.jkl.gz": True, "named.jkl.xz": False}.items():
        scores.write(folder / f"scores-{name}", numbered=numbered)
        contents[f"scores-{name}"] = describe_scores(polybn.read_scores(folder / f"scores-{name}"))
    write("contents.json", contents)
    for name, text in documents(scratch).items():
        (folder / f"{name}.json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        record(Path(sys.argv[1]), Path(scratch))
