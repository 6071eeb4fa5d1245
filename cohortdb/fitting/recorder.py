"""Collecting the estimates of a run while it is made."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from cohortdb import stats
from cohortdb.errors import FitError
from cohortdb.fitting.fit_plots import FitPlot, FitPlotData
from cohortdb.fitting.keys import SIZE_UNITS, Key
from cohortdb.stats import Estimate

FEWEST_TO_FIT = 10


@dataclass(frozen=True)
class Fitted:
    """The results of one fit."""

    estimates: Mapping[str, Estimate]
    units: Mapping[str, str]
    """A pure number has none."""
    n: int
    """The number of tumours that were fitted."""
    aic: float | None = None


@dataclass(frozen=True)
class Failure:
    """A fit that gave no value."""

    key: Key
    reason: str

    def __str__(self) -> str:
        return f"No {self.key}: {self.reason}."


@dataclass
class Recorder:
    """The fits of a run, in the order in which they were added."""

    fitted: dict[Key, Fitted] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    plots: dict[str, FitPlotData] = field(default_factory=dict)

    def add(
        self,
        key: Key,
        estimates: Mapping[str, Estimate],
        n: int,
        aic: float | None = None,
        units: Mapping[str, str] | None = None,
    ) -> None:
        """Record a fit. A mean, a median or a distribution's scale gets the unit of its quantity."""
        self.fitted[key] = Fitted(estimates, {**_size_units(key), **(units or {})}, n, aic)

    def withhold_errors(self, key: Key) -> None:
        """Keep only the values of a recorded fit."""
        fit = self.fitted[key]
        values = {name: Estimate(estimate.value) for name, estimate in fit.estimates.items()}
        self.fitted[key] = replace(fit, estimates=values)

    def add_plot(self, key: Key, plot: FitPlot) -> None:
        """Record what a report needs to draw the fits of one quantity and source."""
        self.plots[plot_name(key)] = plot.data()

    @contextmanager
    def attempt(self, key: Key) -> Iterator[Key]:
        """Try a fit. If it raises `FitError`, record the reason and go on after the block."""
        try:
            yield key
        except FitError as error:
            self.failures.append(Failure(key, str(error)))


def plot_name(key: Key) -> str:
    """Give the name under which the plot of a key's quantity and source is stored."""
    return f"{key.quantity}/{key.source}"


def check_enough(n: int) -> None:
    """Refuse to fit too few tumours."""
    if n < FEWEST_TO_FIT:
        raise FitError(f"a fit needs at least {FEWEST_TO_FIT} tumours")


def _size_units(key: Key) -> dict[str, str]:
    if key.quantity not in SIZE_UNITS:
        return {}
    names = ["mean", "median"]
    if key.model in stats.FAMILIES:
        names += [parameter.name for parameter in stats.FAMILIES[key.model].parameters if parameter.has_size_unit]
    return dict.fromkeys(names, SIZE_UNITS[key.quantity])
