-- One row per file seen, as its latest ingest found it.
WITH latest AS (
    SELECT * FROM sightings JOIN imports USING (import_id)
    QUALIFY file_id = max(file_id) OVER (PARTITION BY dataset, path)
), judged AS (
    SELECT *, first(path) OVER (PARTITION BY content_id ORDER BY file_id) AS original FROM latest
)
SELECT
    dataset, --: The label that the file was ingested under.
    path, --: Where the file was. A member of a zip follows the zip's own path.
    CASE
        WHEN kind IN ('other', 'failed') THEN kind
        WHEN path <> original THEN 'duplicate'
        ELSE 'ingested'
    END AS status, --: ingested, duplicate (the same bytes as another file), other (nothing to measure) or failed.
    if(status = 'duplicate', 'the same bytes as ' || original, reason) AS reason, --: Why it was not ingested, or what was read from a table.
    nullif(nullif(kind, 'other'), 'failed') AS content, --: contours, registry, volumes, clinical or decisions.
    size_bytes, --: The size of the file.
    import_id --: The ingest that last found it new or changed, as `imports list` shows it.
FROM judged
