-- Each structure in the newest revision of its set, with whether it is a GTV and whether a review chose it.
WITH newest_sets AS (
    -- Revisions go by their own dates, then by the ingest that brought them. The hash decides only a tie.
    -- Those in tables go by their turn.
    SELECT *, measured_from = 'table' AS is_listed,
        count(*) OVER (PARTITION BY pseudonym, revised, turn, edited_at, created_at, arrival) > 1 AS has_tied_revision
    FROM {current_sets}
    QUALIFY 1 = row_number() OVER (
        PARTITION BY pseudonym, revised
        ORDER BY turn DESC, edited_at DESC NULLS LAST, created_at DESC NULLS LAST, arrival DESC NULLS LAST,
            structure_set_id
    )
), choices AS (
    SELECT pseudonym, contour_hash, roi_name AS picked_name, true AS is_wanted FROM review_outcomes
    WHERE verdict = 'choose' AND NOT is_disputed
)
-- A choice follows its contour through a renaming, and takes one structure where several share it.
SELECT *,
    is_wanted IS TRUE AND 1 = row_number() OVER (
        PARTITION BY pseudonym, is_wanted
        ORDER BY roi_name = picked_name DESC, role IN ('gtv', 'node') DESC, study_date NULLS LAST, structure_id
    ) AS is_picked,
    is_picked OR role IN ('gtv', 'node') AS is_gtv,
    n_slices > 0 OR is_listed AND NOT list_contains(flags, 'vanished') AS is_present
FROM newest_sets
JOIN structures USING (structure_set_id)
JOIN geometry_metrics USING (structure_id)
LEFT JOIN choices USING (pseudonym, contour_hash)
