"""Invented data with known networks, for the notebooks `survey` and `experiment`."""

import numpy as np
import pandas as pd

SURVEY_EDGES = [
    ("age", "active"),
    ("active", "bmi"),
    ("age", "pressure"),
    ("bmi", "pressure"),
    ("pressure", "heart_disease"),
    ("smoker", "heart_disease"),
]

# The slope of each edge. A variable's parents are listed before its children.
PATHWAY = {
    ("ligand", "receptor"): 0.9,
    ("receptor", "kinase"): 0.8,
    ("receptor", "inhibitor"): 0.6,
    ("kinase", "factor"): 0.7,
    ("factor", "growth"): 0.8,
    ("inhibitor", "growth"): -0.5,
}


def write_survey(path, seed=0):
    """Write a sample of about 1,200 people, with sampling weights and missing values, as a CSV file."""
    rng = np.random.default_rng(seed)
    people = _population(5000, rng)
    older = people["age"] > 55

    # The design favours older people and smokers, and most of all those who are both.
    smoker = people["smoker"] == "yes"
    chance = np.select([older & smoker, older | smoker], [0.8, 0.2], 0.16)
    people["weight"] = (100 / chance).round()

    # Whether an answer is missing depends only on the age, which is always known.
    for question in ("active", "bmi", "pressure"):
        people[question] = people[question].mask(rng.random(len(people)) < np.where(older, 0.3, 0.15))
    people[rng.random(len(people)) < chance].to_csv(path, index=False)


def _population(size, rng):
    def happens(log_odds):
        return rng.logistic(size=size) < log_odds

    age = rng.normal(50, 11, size).round()
    smoker = happens(-1)
    active = happens(-0.06 * (age - 50))
    bmi = rng.normal(28 - 2.5 * active, 3).round(1)
    pressure = rng.normal(128 + 0.6 * (age - 50) + 1.2 * (bmi - 27), 10).round()
    disease = happens(-2 + 0.07 * (pressure - 128) + 1.0 * smoker)
    return pd.DataFrame(
        {
            "age": age,
            "smoker": np.where(smoker, "yes", "no"),
            "active": np.where(active, "yes", "no"),
            "bmi": bmi,
            "pressure": pressure,
            "heart_disease": np.where(disease, "yes", "no"),
        }
    )


def write_experiment(path, seed=0):
    """Write 400 untreated cells, and 150 for each of two drugs that hold their target near -2, as a CSV file."""
    rng = np.random.default_rng(seed)
    target = np.repeat(["none", "receptor", "kinase"], [400, 150, 150])
    cells = {}
    for name in dict.fromkeys(name for edge in PATHWAY for name in edge):
        mean = sum(slope * cells[parent] for (parent, child), slope in PATHWAY.items() if child == name)
        cells[name] = np.where(target == name, rng.normal(-2, 0.3, len(target)), rng.normal(mean, 1, len(target)))
    pd.DataFrame(cells).round(3).assign(target=target).to_csv(path, index=False)
