"""The pages of two proofs side by side."""

from collections.abc import Mapping
from typing import Any, Protocol

from polybn._core.files import FilePath
from polybn._report import html
from polybn._report.result import cell_html, report_sections, summary_html
from polybn._results.comparison import comparison_section
from polybn._results.result import record_of


class _Proofs(Protocol):
    @property
    def _results(self) -> Mapping[str, Any]: ...
    @property
    def agree(self) -> bool: ...


class VerificationOutputs:
    """The methods that a verification inherits."""

    def report(self: _Proofs, path: FilePath, *, known: Any = None) -> None:
        """Write one self-contained web page: both proofs, and then the report of the better result."""
        best = better_result(self)
        engine = next(name for name, result in self._results.items() if result is best)
        origin = html.section(f"The result of {engine}", summary_html(record_of(best)))
        sections = report_sections(record_of(best), best.plot, comparison_section(best, known))
        html.write_report(path, "Bayesian network, by two engines", _proofs(self), origin, *sections)

    def _repr_html_(self: _Proofs) -> str:
        best = better_result(self)
        return html.fragment(_proofs(self), cell_html(record_of(best), best.plot))


def better_result(both: _Proofs) -> Any:
    """The result that outputs are made from: the DP's, unless the ILP got further."""
    if both.agree:
        return both._results["dp"]
    return max(both._results.values(), key=lambda result: (result.status == "optimal", result.score))


def _proofs(both: _Proofs) -> str:
    rows = [
        (name, result.status, f"{result.score:.6f}", f"{result.bound:.6f}", f"{result.times['search']:.2f}")
        for name, result in both._results.items()
    ]
    verdict = html.summary(str(both).splitlines()[-1], {}, proved=both.agree)
    return verdict + html.table(rows, ["engine", "status", "score", "bound", "seconds"])
