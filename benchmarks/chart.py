"""Draw the README's chart from a table that `solving.py --csv` wrote: python chart.py core.csv speed.png"""

import sys

import matplotlib.pyplot as plt
import pandas as pd


def main(table_path: str, image_path: str) -> None:
    table = pd.read_csv(table_path, index_col="instance").sort_values("auto_s", ascending=False)
    figure, axes = plt.subplots(figsize=(8, 6), layout="constrained")
    axes.hlines(table.index, table["auto_s"], table[["gobnilp_s", "elsa_s"]].min(axis=1), color="0.8", zorder=1)
    axes.scatter(table["auto_s"], table.index, color="#0b5cad", label="polybn (warm process)", zorder=3)
    for name, label, marker, color in (("gobnilp", "GOBNILP", "s", "#c8641e"), ("elsa", "ELSA", "^", "#3c8a4a")):
        solved, seconds = table[name] == "here", table[f"{name}_s"]
        axes.scatter(seconds[solved], table.index[solved], marker=marker, color=color, label=label)
        axes.scatter(seconds[~solved], table.index[~solved], marker=marker, edgecolor=color, facecolor="none")
    axes.set(xscale="log", xlabel="seconds to a proved optimum (hollow: no proof within the limit)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(image_path, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
