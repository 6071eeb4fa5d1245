-- The newest estimate of each parameter of each fit.
SELECT
    runs.cohort, --: The cohort fitted; NAME@LABEL for a frozen one.
    quantity, --: diameter, volume, volume_law, minor_axes, growth or kinetics.
    source, --: The data fitted: contour, ellipsoid, table, registry or simulation.
    model, --: A size distribution such as weibull, lognormal or gamma, or power_law.
    method, --: likelihood (the default), histogram (the paper's), derived, log, linear, monte_carlo, least_squares or observed.
    variant, --: NULL for the headline fit; otherwise a label such as free_prefactor or unfiltered.
    parameter, --: k, lambda, m, mean, v_c, r, or one of the model's own.
    run_id, --: The run that gave the value.
    value, --: The estimate; NULL where the data give only a bound.
    std_error, --: Its standard error.
    ci_low, --: The lower end of its 95% interval.
    ci_high, --: The upper end of its 95% interval.
    unit, --: Its unit, built from cm, days and years; NULL for a pure number.
    n, --: The number of tumours fitted.
    aic, --: Akaike's criterion. Among likelihood fits of the same data, lower is better.
    stale --: Whether the cohort, the one that supplied m, or the analysis itself has changed since.
FROM fit_parameters
JOIN {judged_runs} AS runs USING (run_id)
-- A newer run speaks for the whole quantity: an older variant would rest on other options, or on other members.
QUALIFY run_id = max(run_id) OVER (PARTITION BY runs.cohort, kind, quantity, source)
    AND (NOT stale OR run_id IN (SELECT max(run_id) FROM fit_runs GROUP BY cohort, kind))
ORDER BY runs.cohort, run_id, position
