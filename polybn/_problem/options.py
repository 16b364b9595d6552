"""The options that define a table of scores, and how they settle the columns, their types and the score."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from itertools import compress

from polybn._core.errors import DataError, OptionError, PolybnWarning, listed
from polybn._data.encoding import CONTINUOUS, DISCRETE, Data, Dataset, as_frame, code_data, stated_types
from polybn._data.encoding import Types as Types
from polybn._graph.constraints import Constraints, VariableIndex, as_names
from polybn._parent_sets.max_parents import MaxParents
from polybn._scores.base import BIC, BDeu, BGe, Score, ScoreOption, UserScore, as_score
from polybn._scores.priors import ParentPrior

Names = Iterable[Hashable]


@dataclass(frozen=True)
class ScoreOptions:
    """`default_score` says what `score=None` means: "bic", or "bayesian" for BDeu or BGe where the types allow."""

    score: ScoreOption
    max_parents: MaxParents
    parent_prior: ParentPrior
    constraints: Constraints | None
    missing: str
    types: Types = None
    columns: Names | None = None
    exclude: Names = ()
    default_score: str = "bic"

    def __post_init__(self) -> None:
        """An iterator can be read once only, and these options are read more often."""
        for option in ("parent_prior", "columns", "exclude"):
            if hasattr(getattr(self, option), "__next__"):
                vars(self)[option] = tuple(getattr(self, option))


def prepare(data: Data, options: ScoreOptions) -> Dataset:
    """The chosen columns, coded for the score."""
    score, frame = as_score(options.score), as_frame(data)
    numbers, stated = VariableIndex(tuple(frame.columns)), stated_types(options.types, frame.columns)
    wanted = range(len(numbers)) if options.columns is None else [numbers[name] for name in as_names(options.columns)]
    excluded = numbers.flags(as_names(options.exclude))
    chosen = [column for column in dict.fromkeys(wanted) if not excluded[column]]
    if not chosen:
        raise OptionError("columns and exclude leave no column.")
    frame = frame.iloc[:, chosen]
    stated = {name: stated[name] for name in frame.columns if name in stated}
    coded = code_data(frame, options.missing, stated, preferred=score._takes)

    unfit = [kind != (score._takes or kind) for kind in coded.types]
    if any(unfit):
        names = listed(compress(coded.names, unfit))
        if score._takes == CONTINUOUS:
            raise DataError(
                f"The score {score} is for continuous data, and column {names} is discrete. Use 'bic' or 'aic', which "
                "take mixed data, or exclude the column."
            )
        raise DataError(
            f"The score {score} is for discrete data, and column {names} holds decimals or is stated as continuous. "
            "Use 'bic' or 'aic', bin the column (pandas.qcut), or state it as discrete with types= (--types)."
        )
    if options.score is None and options.default_score == "bayesian" and len(set(coded.types)) > 1:
        doubt = "Mixed data has no Bayesian score here, so the conditional Gaussian BIC stands in for the evidence."
        return replace(coded, warnings=(*coded.warnings, PolybnWarning(doubt, code="no-bayesian-score")))
    return coded


def choose_score(data: Dataset, options: ScoreOptions) -> Score:
    if options.score is not None or options.default_score != "bayesian":
        return as_score(options.score)
    return BIC() if len(set(data.types)) > 1 else BDeu() if data.types[0] == DISCRETE else BGe()


def binding_types(score: Score | None, types: tuple[str, ...]) -> tuple[str, ...]:
    """The types, if they restrict the edges. A user's function may give a discrete child any parents."""
    return () if isinstance(score, UserScore) else types
