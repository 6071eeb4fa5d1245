-- One row per structure, in the newest revision of its structure set.
WITH verdicts AS (
    SELECT pseudonym, contour_hash, outline, coalesce(lower(roi_name), '') AS reviewed_name,
        verdict, category, is_disputed
    FROM review_outcomes WHERE verdict <> 'choose'
), chosen_in_review AS (
    SELECT pseudonym, bool_or(is_disputed) AS is_choice_disputed FROM review_outcomes WHERE verdict = 'choose' GROUP BY 1
), reference AS (
    SELECT pseudonym, contour_hash, volume_cm3 AS imported_cm3, source AS imported_source, rounding_cm3
    FROM reference_volumes WHERE contour_hash IS NOT NULL AND reading_id IN (SELECT reading_id FROM {current_readings})
    QUALIFY 1 = row_number() OVER (
        PARTITION BY pseudonym, contour_hash ORDER BY source = 'table' DESC, precedence DESC, reading_id DESC, line
    )
), linked AS (
    SELECT structure_id, lesion_id, scan_number, set_order, is_chosen AS is_patients_tumour, n_lesions, flags AS lesion_flags
    FROM lesion_outlines
), judged AS (
    SELECT *,
        is_gtv AND is_present AS is_tumour,
        coalesce(is_patients_tumour, false) AS is_chosen,
        coalesce(max(n_lesions) OVER same_set, count(*) FILTER (is_gtv AND is_present) OVER same_set) AS n_gtvs,
        role = 'union' AND is_present AND NOT is_picked AS is_union,
        bool_or(is_union) OVER same_set
            OR bool_or(is_union AND approval_status IS DISTINCT FROM 'REJECTED') OVER same_time AS has_gtv_union,
        bool_or(is_picked) OVER same_patient AS has_pick,
        set_order = min(set_order) OVER rivals AND bool_or(verdict IS NOT NULL) OVER rivals AS has_displaced_reviewed_rival,
        bool_or(verdict IS NOT NULL) OVER (PARTITION BY pseudonym, lesion_id) AS is_lesion_reviewed
    FROM {judged_structures}
    JOIN patients USING (pseudonym)
    LEFT JOIN linked USING (structure_id)
    LEFT JOIN verdicts USING (pseudonym, contour_hash)
    WINDOW same_patient AS (PARTITION BY pseudonym), rivals AS (PARTITION BY pseudonym, lesion_id, scan_number),
        same_set AS (PARTITION BY structure_set_id), same_time AS (PARTITION BY pseudonym, study_date, day)
), counting AS (
    SELECT pseudonym, outline, lower(roi_name) AS name FROM judged WHERE lesion_id IS NOT NULL
), lapsed_verdicts AS (
    -- Those on outlines that are gone. They are taken to be about the GTVs of that name, or else about the tumour.
    SELECT pseudonym, list(reviewed_name) AS lapsed_names,
        bool_or((pseudonym, reviewed_name) NOT IN (SELECT (pseudonym, name) FROM counting)) AS has_lost_name
    FROM verdicts ANTI JOIN counting USING (pseudonym, outline) GROUP BY pseudonym
), shared_gtvs AS (
    SELECT dataset, contour_hash, true AS is_shared FROM judged WHERE is_tumour
    GROUP BY dataset, contour_hash HAVING count(DISTINCT pseudonym) > 1
)
SELECT
    dataset, --: The dataset that the file was ingested into.
    patient_id, --: The DICOM Patient ID, or the folder's name with --id-from folder.
    pseudonym, --: The random, stable name that reports use for the patient.
    known_species AS species, --: From the DICOM tag or --species; NULL if unknown.
    source_path, --: The file that the structure set came from.
    structure_set_id, --: Identifies the content of the file within its dataset.
    structure_id, --: Identifies the structure: its set and ROI number.
    study_date, --: The date of the imaging study.
    edited_at, --: When the structure set was last edited.
    approval_status, --: APPROVED, UNAPPROVED or REJECTED, if the file gives it.
    modality, --: The kind of image that it was drawn on (CT, MR, PT), if the file gives it.
    roi_number, --: The structure's number within its set.
    roi_name, --: The structure's name.
    interpreted_type, --: The RT ROI Interpreted Type. Only a hint: GTVs are found by name.
    CASE WHEN is_gtv THEN 'gtv' ELSE role END AS role, --: gtv, union (of several GTVs), body or other.
    is_chosen, --: True for the one structure that is the patient's tumour, unless a cohort asks for another.
    n_gtvs, --: The number of lesions in its scan. Rival outlines count as one.
    has_gtv_union, --: Whether its scan has a non-empty union such as GTV_ALL.
    $metrics
    coalesce(imported_source, CASE WHEN stated_volume_cm3 IS NOT NULL THEN 'dicom' END) AS reference_source, --: The source of the reference volume: table, dvh or dicom.
    contour_hash, --: Identifies the outline itself, or a table's row, whichever file contains it.
    verdict AS review, --: accept or exclude, if this contour was reviewed.
    category AS review_category, --: The category of the reason given in the review.
    list_sort(list_filter(judged.flags || coalesce(CASE WHEN is_gtv THEN fits.flags END, []) || coalesce(lesion_flags, []) || [
        CASE WHEN judged.role = 'node' THEN 'nodal_name' END,
        CASE WHEN is_tumour AND is_shared THEN 'same_gtv_in_other_patient' END,
        CASE WHEN abs(reference_volume_cm3 - volume_cm3) > 0.2 * reference_volume_cm3 + coalesce(rounding_cm3, 0)
            THEN 'reference_differs' END,
        CASE WHEN rounding_cm3 > 0.1 * reference_volume_cm3 THEN 'reference_rounded' END,
        CASE WHEN is_picked THEN 'chosen_in_review' END,
        CASE WHEN has_tied_revision AND lesion_id IS NOT NULL THEN 'tied_revisions' END,
        CASE WHEN is_disputed OR is_chosen AND is_choice_disputed THEN 'review_disputed' END,
        CASE WHEN is_chosen AND NOT has_pick AND NOT is_choice_disputed
            OR verdict IS NULL AND lesion_id IS NOT NULL AND NOT is_picked AND (
                list_contains(lapsed_names, lower(roi_name))
                OR is_chosen AND has_lost_name
                OR is_chosen AND is_lesion_reviewed
                OR has_displaced_reviewed_rival
            ) THEN 'review_reopened' END
    ], lambda flag: flag IS NOT NULL)) AS flags, --: A list of the structure's flags, such as gap or speck.
    measured_from, --: contour, mask or table.
    label AS set_label, --: The label of the structure set or SEG, or the name of the mask's file.
    CASE WHEN is_gtv THEN centroid_mm END AS centre_mm --: The centre of mass, as x, y and z in DICOM's patient coordinates. GTVs only.
FROM judged
JOIN {origins} USING (structure_set_id)
JOIN {patient_species} USING (pseudonym)
LEFT JOIN ellipsoid_fits AS fits USING (structure_id)
LEFT JOIN reference USING (pseudonym, contour_hash)
LEFT JOIN chosen_in_review USING (pseudonym)
LEFT JOIN lapsed_verdicts USING (pseudonym)
LEFT JOIN shared_gtvs USING (dataset, contour_hash)
