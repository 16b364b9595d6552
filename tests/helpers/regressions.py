"""Mixed tables in which any column depends on any other."""

import numpy as np
import pandas as pd


def any_to_any(seed, columns, rows, strength=1.0):
    """Columns 0, 1, ... that depend on earlier ones. A third are continuous, and the others have 2 or 3 levels."""
    rng, causes, frame = np.random.default_rng(seed), np.zeros((rows, 0)), {}
    for column in range(columns):
        slopes = strength * rng.normal(size=column) * (rng.random(column) < 0.6)
        values = causes @ slopes + rng.normal(size=rows)
        if levels := [0, 2, 3][(column + seed) % 3]:
            values = np.digitize(values, np.quantile(values, np.arange(1, levels) / (levels + 0.5)))
        frame[column] = pd.Categorical(values) if levels else 100 + 10 * values
        causes = np.column_stack([causes, (values - values.mean()) / values.std()])
    return pd.DataFrame(frame)


def clinic(rows=600, seed=0):
    """Age and smoking cause a disease, which raises a marker and worsens a grade."""
    rng = np.random.default_rng(seed)
    age, smoker = rng.normal(size=rows), rng.random(rows) < 0.4
    ill = rng.logistic(size=rows) < 1.5 * age + 2 * smoker - 1
    grade = np.digitize(1.5 * ill + rng.normal(size=rows), [0, 1.2])
    return pd.DataFrame(
        {
            "age": 50 + 10 * age,
            "smoker": np.where(smoker, "yes", "no"),
            "ill": np.where(ill, "yes", "no"),
            "marker": 3 + 2 * ill + rng.normal(size=rows),
            "grade": np.take(["a", "b", "c"], grade),
        }
    )
