-- Every fit run, with whether it is stale: its members, those that gave its m, or its analysis have changed.
SELECT runs.*,
    runs.members_hash <> own.members_hash
        OR runs.m_members_hash IS DISTINCT FROM m_source.members_hash
        OR runs.version IS DISTINCT FROM analysis_versions.version AS stale
FROM fit_runs AS runs
JOIN cohorts AS own ON own.cohort = runs.cohort
LEFT JOIN cohorts AS m_source ON m_source.cohort = runs.m_cohort
LEFT JOIN analysis_versions ON analysis_versions.kind = runs.kind
