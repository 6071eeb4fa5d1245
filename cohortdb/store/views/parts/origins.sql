-- Each structure set with the file that it came from.
WITH files AS (
    -- A path that still holds the set comes before one that was overwritten since.
    SELECT content_id, arg_min(path, (overwritten, file_id)) AS source_path
    FROM (
        SELECT *, content_id <> arg_max(content_id, file_id) OVER (PARTITION BY dataset, path) AS overwritten
        FROM sightings JOIN readings USING (reading_id, kind) WHERE kind IN ('contours', 'sizes')
    )
    GROUP BY content_id
)
SELECT content_id AS structure_set_id, source_path FROM files
UNION ALL
SELECT structure_set_id, source_path FROM listed_scans JOIN readings USING (reading_id) JOIN files USING (content_id)
