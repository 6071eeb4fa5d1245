-- The patients whose rows of lesion_outlines are out of date, each with a hash of their GTVs and a list of those.
-- The fields are those of `Gtv`.
WITH counting AS (
    SELECT pseudonym, struct_pack(
        structure_id, structure_set_id,
        set_rank := dense_rank() OVER (
            PARTITION BY pseudonym
            ORDER BY is_picked DESC, is_listed, coalesce(modality, 'CT') = 'CT' DESC, study_date NULLS LAST,
                day NULLS LAST, approval_status IS NOT DISTINCT FROM 'APPROVED' DESC, edited_at DESC NULLS LAST
        ),
        roi_number, name := lower(roi_name), contour_hash, study_date, day, frame,
        is_plain_mask := measured_from = 'mask' AND sop_instance_uid IS NULL,
        is_listed, is_primary := role <> 'node' OR is_picked, is_picked, has_gone := NOT is_present,
        volume_cm3, diameter_mm := max_diameter_mm, centre_mm := centroid_mm
    ) AS gtv
    FROM {judged_structures} LEFT JOIN (SELECT structure_id, centroid_mm FROM ellipsoid_fits) USING (structure_id)
    WHERE is_gtv AND (is_present OR is_listed) AND (approval_status IS DISTINCT FROM 'REJECTED' OR is_picked)
), today AS (
    SELECT pseudonym, gtvs, md5(gtvs::VARCHAR) AS inputs_hash
    FROM (SELECT pseudonym, list_sort(list(gtv)) AS gtvs FROM counting GROUP BY pseudonym)
)
SELECT pseudonym, today.inputs_hash, gtvs
FROM today FULL JOIN (SELECT DISTINCT pseudonym, inputs_hash FROM lesion_outlines) AS linked USING (pseudonym)
WHERE today.inputs_hash IS DISTINCT FROM linked.inputs_hash
