-- Every fit run, with whether it is stale: its members, a column or another cohort that it used, or its analysis have changed.
SELECT runs.*,
    run_id = max(run_id) OVER (PARTITION BY runs.cohort, runs.kind, topic) AS is_newest,
    runs.members_hash <> own.members_hash
        OR runs.version IS DISTINCT FROM analysis_versions.version
        OR runs.run_id IN (SELECT run_id FROM run_columns WHERE hash_now IS DISTINCT FROM hash_then)
        OR runs.run_id IN (
            SELECT run_id FROM run_inputs LEFT JOIN cohorts USING (cohort)
            WHERE run_inputs.members_hash IS DISTINCT FROM cohorts.members_hash
        ) AS stale
FROM fit_runs AS runs
JOIN cohorts AS own ON own.cohort = runs.cohort
LEFT JOIN analysis_versions ON analysis_versions.kind = runs.kind
