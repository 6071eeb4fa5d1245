-- One row per file seen, as its latest ingest found it.
WITH judged AS (
    SELECT latest.*, content_id, summary, replaced_by,
        first(path) OVER (PARTITION BY content_id ORDER BY file_id) AS original
    FROM {latest_sightings} AS latest LEFT JOIN readings USING (reading_id)
)
SELECT
    dataset, --: The dataset that the file was ingested into.
    path, --: Where the file was. For a file in a zip, this starts with the zip's path.
    CASE
        WHEN content_id IS NULL THEN kind
        WHEN path <> original THEN 'duplicate'
        ELSE 'ingested'
    END AS status, --: ingested, duplicate (the same bytes as another file), other (nothing to measure) or failed.
    CASE
        WHEN status = 'duplicate' THEN 'the same bytes as ' || original
        WHEN replaced_by IS NOT NULL THEN 'replaced by a corrected file'
        ELSE coalesce(reason, summary)
    END AS reason, --: Why it was not ingested, or what was read from a table.
    CASE WHEN content_id IS NOT NULL THEN kind END AS content, --: contours, registry, volumes, clinical, sizes or decisions.
    size_bytes, --: The size of the file.
    import_id --: The ingest that last found it new or changed, as `imports list` shows it.
FROM judged
