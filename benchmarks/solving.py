"""Solve a folder of score files, check each score, and print times, peak memory and ratios to the peers.

A peer whose executable is given is timed here too. Otherwise its time is the one stated in the reference file.
The exit code is 1 if a score or a bound contradicts a known optimum.
"""

import argparse
import lzma
import math
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

import peers
from measure import geometric_mean, in_warm_process, machine, whole_process

SAME_SCORE = 1e-3  # the reference has five decimals, and ELSA rounds each local score to five
RUNS = {
    "auto": {"method": "auto"},
    "auto1": {"method": "auto", "threads": 1},
    "dp": {"method": "dp"},
    "ilp": {"method": "ilp"},
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds .jkl or .jkl.xz files")
    parser.add_argument("--reference", type=Path, help="solvers.csv")
    parser.add_argument("--group", help="only the instances of this group in the reference")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument(
        "--runs",
        nargs="+",
        choices=[*RUNS, "process"],
        default=["auto"],
        help="auto1 is auto on one thread, process the whole command",
    )
    parser.add_argument("--time-limit", type=float, default=300)
    parser.add_argument("--peer-limit", type=float, default=90)
    parser.add_argument("--gobnilp", type=lambda text: Path(text).resolve())
    parser.add_argument("--elsa", type=lambda text: Path(text).resolve(), help="a build for enough variables")
    parser.add_argument("--rerun-time-outs", action="store_true", help="also run a peer where it is stated to time out")
    parser.add_argument("--csv", type=Path, help="also write the table here")
    return parser.parse_args()


def time_peer(run: Callable[[], peers.Answer] | None, stated: str, rerun: bool) -> tuple[peers.Answer, str]:
    """A peer's answer, and where it is from. A stated time-out counts as its limit."""
    if run and (rerun or not stated.startswith(">")):
        return run(), "here"
    return peers.Answer(math.nan if stated in ("", "wrong") else float(stated.lstrip(">"))), "stated"


def measure_instance(jkl: Path, known: dict[str, str], options: argparse.Namespace) -> dict[str, Any]:
    row: dict[str, Any] = {}
    ours = {}
    for name in options.runs:
        if name == "process":
            row["process_s"] = whole_process("solve", jkl, "--time-limit", options.time_limit)
        else:
            ours[name] = found = in_warm_process("solve", jkl, time_limit=options.time_limit, **RUNS[name])
            row |= {f"{name}_s": found["seconds"], f"{name}_mib": found["peak_mib"]}
    best = max(ours.values(), key=lambda found: found["score"], default={"score": math.nan, "bound": math.nan})
    row |= {"score": best["score"], "gap": best["bound"] - best["score"], "proof": ours.get("auto", best).get("engine")}
    row["unproved"] = " ".join(name for name, found in ours.items() if not found["engine"])

    def run_elsa() -> peers.Answer:
        """ELSA sometimes calls a worse network optimal. Without its decision trees it does not, and that run counts."""
        answer = peers.elsa(options.elsa, jkl, options.peer_limit)
        if answer.score < best["score"] - SAME_SCORE:
            row["elsa_note"] = "-nodtrees"
            return peers.elsa(options.elsa, jkl, options.peer_limit, "-nodtrees")
        return answer

    variables = int(jkl.read_text().split(maxsplit=1)[0])
    runs = {
        "gobnilp": options.gobnilp and (lambda: peers.gobnilp(options.gobnilp, jkl, options.peer_limit)),
        "elsa": run_elsa if options.elsa and variables <= 64 else None,
    }
    scores = [float(known.get("best_score", "nan")), best["score"]]
    optima = [scores[0]] if known.get("proved") == "yes" else []
    for name, run in runs.items():
        answer, source = time_peer(run, known.get(f"{name}_s", ""), options.rerun_time_outs)
        wrong = answer.proved and answer.score < best["score"] - SAME_SCORE
        row[f"{name}_s"] = math.nan if wrong else answer.seconds
        row[name] = "wrong" if wrong else "limit" if source == "here" and not answer.proved else source
        scores.append(answer.score)
        if not answer.proved and not math.isnan(answer.bound):
            row |= {f"{name}_score": answer.score, f"{name}_gap": answer.bound - answer.score}
    too_low = any(found["bound"] < score - SAME_SCORE for found in ours.values() for score in scores)
    row["check"] = "WRONG" if too_low or any(best["score"] > optimum + SAME_SCORE for optimum in optima) else "ok"
    return row


def summarise(table: pd.DataFrame) -> None:
    fastest = table[["gobnilp_s", "elsa_s"]].min(axis=1)
    for name in [*RUNS, "process"]:
        if f"{name}_s" in table:
            peer, label = (table["gobnilp_s"], "GOBNILP") if name == "ilp" else (fastest, "the faster correct peer")
            table[f"{name}_x"] = ratios = peer / table[f"{name}_s"]
            print(f"{name}: {geometric_mean(ratios):.1f}x {label} (geometric mean), least {ratios.min():.1f}x")
    if (table[["gobnilp", "elsa"]] == "stated").any(axis=None):
        print("Peer times marked 'stated' are from the reference file and another machine: those ratios are rough.")


def main() -> int:
    options = parse_arguments()
    reference: dict[Any, Any] = {}
    if options.reference:
        reference = pd.read_csv(options.reference, index_col="instance", dtype=str, na_filter=False).to_dict("index")
    files = {file.name.split(".jkl")[0]: file for file in sorted(options.folder.glob("*.jkl*"))}
    names = [name for name in dict.fromkeys([*reference, *files]) if name in files and name in (options.only or files)]
    names = [name for name in names if options.group in (None, reference.get(name, {}).get("group"))]
    if not names:
        sys.exit("No instance matches.")

    print(machine())
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            jkl, content = Path(folder, f"{name}.jkl"), files[name].read_bytes()  # the peers read plain files only
            jkl.write_bytes(lzma.decompress(content) if files[name].suffix == ".xz" else content)
            rows[name] = measure_instance(jkl, reference.get(name, {}), options)
            print(name, rows[name], file=sys.stderr, flush=True)
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("instance")
    summarise(table)
    print(table.to_string(float_format="{:.3f}".format, na_rep=""))
    if options.csv:
        table.to_csv(options.csv, float_format="%.4f")
    return int((table["check"] != "ok").any())


if __name__ == "__main__":
    sys.exit(main())
