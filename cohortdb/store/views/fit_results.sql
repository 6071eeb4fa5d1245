-- The newest estimate of each parameter of each fit.
SELECT
    cohort, --: The cohort fitted; NAME@LABEL for a frozen one.
    quantity, --: diameter, volume, volume_law, minor_axes, growth or kinetics.
    source, --: The data fitted: contour, ellipsoid, table, registry or simulation.
    model, --: empirical for the members' own sizes, a distribution such as weibull, or power_law, log_linear or cox.
    method, --: How the value was found, such as observed, likelihood, histogram (as in Radonic et al.), derived, robust or paired.
    variant, --: NULL for the main fit; otherwise a label such as free_prefactor, or a group as COLUMN=LEVEL. Adjusted columns follow a vertical bar.
    parameter, --: median, mean, k, lambda, m, ratio, hazard_ratio, r, or one of the model's own.
    run_id, --: The run that gave the value.
    value, --: The estimate; NULL where the data give only a bound.
    std_error, --: Its standard error.
    ci_low, --: The lower end of its 95% interval.
    ci_high, --: The upper end of its 95% interval.
    unit, --: Its unit, built from cm, days and years; NULL for a pure number.
    n, --: The number of tumours fitted.
    aic, --: The Akaike information criterion. Among likelihood fits of the same data, lower is better.
    stale, --: Whether the cohort, another cohort or a column that was used, or the analysis itself has changed since the run.
    p_value, --: For a ratio, the p-value of the test that it is 1.
    topic --: What the run was about, such as the columns of time and event.
FROM (
    -- A newer run speaks for the whole quantity: an older variant would rest on other options, or on other members.
    FROM fit_parameters JOIN {judged_runs} USING (run_id)
    QUALIFY run_id = max(run_id) OVER (PARTITION BY cohort, kind, topic, quantity, source) AND (is_newest OR NOT stale)
)
-- Two analyses can give the same estimate, such as the members' median.
QUALIFY 1 = row_number() OVER (
    PARTITION BY cohort, quantity, source, model, method, variant, parameter,
        CASE WHEN model <> 'empirical' THEN topic END
    ORDER BY stale, run_id DESC
)
ORDER BY cohort, run_id, position
