"""What `analyze` and `growth` return."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortdb import stats
from cohortdb.analysis import findings, tables
from cohortdb.analysis.growth_fits import EXACT, SIMULATED, stored_model
from cohortdb.analysis.record import Key, Run, parameter_rows
from cohortdb.analysis.wording import fit_name
from cohortdb.cohorts.cohort import Cohort
from cohortdb.display import Block, Note, Result, counted
from cohortdb.errors import CohortDBError, NotFoundError
from cohortdb.stats.distributions import FAMILIES, Real


@dataclass(frozen=True, repr=False, eq=False)
class _Fits(Result):
    cohort: Cohort
    run: Run

    @property
    def fits(self) -> pd.DataFrame:
        """Every estimate, with the columns of `fit_results`."""
        return pd.DataFrame(parameter_rows(self.run.fitted, self.run.details))

    def _estimate(self, key: Key, parameter: str) -> stats.Estimate:
        if estimate := self.run.get(key, parameter):
            return estimate
        raise CohortDBError(
            f"Cohort {self.cohort.name} has no {parameter} from a {fit_name(key)}. `.fits` lists what it has."
        )


@dataclass(frozen=True, repr=False, eq=False)
class Analysis(_Fits):
    """The size fits of one cohort."""

    def estimate(
        self,
        quantity: str,
        parameter: str,
        *,
        source: str | None = None,
        model: str | None = None,
        method: str | None = None,
        variant: str | None = None,
    ) -> stats.Estimate:
        """By default from the headline fit: `estimate("diameter", "k")`, `estimate("volume_law", "m")`."""
        is_law = quantity in ("volume_law", "minor_axes")
        source = source or ("ellipsoid" if quantity == "minor_axes" else findings.source_of(self.cohort))
        usual = "log" if is_law else "derived" if (quantity, source) == ("volume", "registry") else "likelihood"
        key = Key(quantity, source, model or ("power_law" if is_law else "weibull"), method or usual, variant)
        return self._estimate(key, parameter)

    def volumes(self, model: str = "weibull") -> stats.Distribution:
        """A fitted law of volumes. For a registry it is derived from the diameters, with the scatter about Eq. 6."""
        if model not in FAMILIES:
            raise NotFoundError("model", model, FAMILIES)
        law = FAMILIES[model](
            *(self.estimate("volume", each, model=model).value for each in FAMILIES[model].parameters)
        )
        return stats.Scattered(law, self.run.details["laws"]["contour"]["sigma"]) if self.cohort.is_registry else law

    def tcp(
        self,
        *,
        n_fractions: Real,
        fraction_gy: Real,
        alpha_per_gy: float,
        beta_per_gy2: float,
        clonogens_per_cm3: float,
        model: str = "weibull",
    ) -> Real:
        """Population tumour control probability over a fitted law of volumes. The doses may be arrays."""
        q = stats.surviving_per_cm3(
            clonogens_per_cm3=clonogens_per_cm3,
            n_fractions=np.asarray(n_fractions),
            fraction_gy=np.asarray(fraction_gy),
            alpha_per_gy=alpha_per_gy,
            beta_per_gy2=beta_per_gy2,
        )
        return stats.population_tcp(self.volumes(model), q)

    @property
    def findings(self) -> list[str]:
        return list(findings.size_findings(self.cohort, self.run))

    @property
    def cautions(self) -> list[str]:
        return list(findings.size_cautions(self.cohort, self.run))

    def blocks(self) -> Iterator[Block]:
        run, name = self.run, self.cohort.name
        legend = " Brackets hold 95% intervals." if run.fitted else ""
        yield f"Cohort {name}: {counted(self.cohort.n_members, 'tumour')}.{legend}"
        every = [each(run, quantity) for quantity in ("diameter", "volume") for each in (tables.weibull, tables.models)]
        every += [each(run) for each in (tables.exponentials, tables.volume_law, tables.agreement, tables.thresholds)]
        yield from (table for table in every if table.rows)
        yield from filter(None, map("\n".join, (findings.failures(run), self.findings, self.cautions)))
        if not run.fitted:
            yield Note(f"`cohortdb cohort show {name}` shows where the others were left out.")
        elif self.cohort.is_registry and not run.details["laws"]:
            yield Note(
                f"Next: cohortdb report {name}, or add --m-from CONTOUR_COHORT to turn these diameters into volumes."
            )
        else:
            yield Note(f"Next: cohortdb report {name}")


@dataclass(frozen=True, repr=False, eq=False)
class Growth(_Fits):
    """The growth model fitted to one cohort."""

    @property
    def r(self) -> stats.Estimate:
        return self._estimate(EXACT, "r")

    @property
    def v_c(self) -> stats.Estimate:
        return self._estimate(EXACT, "v_c")

    def tumours(self, method: str = "likelihood") -> pd.DataFrame:
        """The tumours that the run's simulation finds, at the values of the `likelihood` or the `monte_carlo` fit."""
        key = {"likelihood": EXACT, "monte_carlo": SIMULATED}[method]
        r, v_c, latency_y = (self._estimate(key, name).value or 0 for name in ("r", "v_c", "latency"))
        model = stored_model(self.run.details)
        tumours = pd.DataFrame(
            stats.Draws.seeded(model, self.run.options["tumours"], self.run.seed).tumours(r, v_c, latency_y)
        )
        minor = stats.VolumeLaw(tumours["m"]).minor_diameter_cm(tumours["max_diameter_cm"])
        return tumours.assign(minor_diameter_cm=minor, induction_age_y=model.age_y - tumours["growth_time_y"])

    @property
    def findings(self) -> list[str]:
        return list(findings.growth_findings(self.run))

    @property
    def cautions(self) -> list[str]:
        return list(findings.growth_cautions(self.run))

    def blocks(self) -> Iterator[Block]:
        yield (
            f"Cohort {self.cohort.name}: {counted(self.run.fitted[EXACT].n, 'tumour')} fitted. "
            "Brackets hold 95% intervals."
        )
        every = (each(self.run) for each in (tables.growth, tables.growth_sensitivity, tables.growth_by_age))
        yield from (table for table in every if table.rows)
        yield from filter(None, map("\n".join, (findings.failures(self.run), self.findings, self.cautions)))
        yield Note(f"Next: cohortdb report {self.cohort.name}")
