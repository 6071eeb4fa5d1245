-- The outlines of each trial's patient, as they would be after its choice. trials.py fills in the real ones.
-- The trial's key is put before the pseudonym and the lesion's ID, so that each trial looks like a patient of its own.
WITH copies AS (
    SELECT *,
        structure_id = tried_structure_id AS is_tried,
        -- A patient has one choice. What was a GTV only by an earlier one is a GTV no longer.
        pseudonym = tried_pseudonym AND NOT is_tried
            AND (role_by_name NOT IN ('gtv', 'node') OR approval_status IS NOT DISTINCT FROM 'REJECTED') AS lapses,
        bool_or(lapses AND role_by_name = 'union') OVER same_scan AS regains_union,
        list_filter(flags, lambda flag: flag NOT IN ('may_not_be_largest', 'review_reopened', 'tied_sets')) AS unsettled_flags,
        count(DISTINCT lesion_id) FILTER (NOT lapses AND NOT has_gone) OVER same_scan AS n_remaining
    FROM ($outlines)
    JOIN (SELECT tried_structure_id, tried_pseudonym, pseudonym FROM trial_patients) USING (pseudonym)
    JOIN (SELECT structure_id, role AS role_by_name FROM structures) USING (structure_id)
    WINDOW same_scan AS (PARTITION BY tried_structure_id, pseudonym, scan_number)
)
SELECT * REPLACE (
    concat_ws(' ', tried_structure_id, pseudonym) AS pseudonym,
    concat_ws(' ', tried_structure_id, lesion_id) AS lesion_id,
    CASE WHEN is_tried THEN 0 ELSE set_order END AS set_order,
    CASE WHEN is_tried THEN 0 ELSE size_order END AS size_order,
    is_tried OR is_primary AS is_primary,
    is_tried AS is_chosen,
    n_remaining AS n_gtvs,
    has_gtv_union OR regains_union AS has_gtv_union,
    CASE WHEN is_tried THEN list_append(unsettled_flags, 'chosen_in_review') ELSE flags END AS flags
)
FROM copies WHERE NOT lapses
