"""What a reader must know about the score in order to read the directions of the edges."""

from collections.abc import Hashable, Mapping
from typing import Any

from polybn._data.dataset import CONTINUOUS, DISCRETE
from polybn._scores.registry import SCORES


def direction_facts(settings: Mapping[str, Any], types: Mapping[Hashable, str]) -> dict[str, str]:
    """Return a labelled line if the score bans some directions, or prefers some only for their form of regression."""
    name, kinds = str(settings["score"]).partition("(")[0], set(types.values())
    if name == "glm" and DISCRETE in kinds:
        return {"note": "under glm, equivalent networks differ in score only by how well the regressions' forms fit"}
    if name in SCORES and len(kinds) > 1 and not SCORES[name].allows_edge(CONTINUOUS, DISCRETE):
        return {"banned": "continuous parents of discrete variables; the score glm allows them"}
    return {}
