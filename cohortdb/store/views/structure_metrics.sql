-- One row per structure, in the newest revision of its structure set.
WITH current_sets AS (
    FROM {current_sets}
), newest_sets AS (
    -- Revisions go by their own dates, then by the ingest that brought them. The hash decides only a tie.
    -- Those in tables go by their turn.
    SELECT *, measured_from = 'table' AS is_listed,
        count(*) OVER (PARTITION BY pseudonym, revised, turn, edited_at, created_at, arrival) > 1 AS has_tied_revision
    FROM current_sets
    QUALIFY 1 = row_number() OVER (
        PARTITION BY pseudonym, revised
        ORDER BY turn DESC, edited_at DESC NULLS LAST, created_at DESC NULLS LAST, arrival DESC NULLS LAST,
            structure_set_id
    )
), files AS (
    -- A path that still holds the set comes before one that was overwritten since.
    SELECT content_id, arg_min(path, (overwritten, file_id)) AS source_path,
        max(species) AS declared_species
    FROM (
        SELECT *, content_id <> arg_max(content_id, file_id) OVER (PARTITION BY dataset, path) AS overwritten
        FROM sightings JOIN readings USING (reading_id, kind) WHERE kind IN ('contours', 'sizes')
    )
    GROUP BY content_id
), origins AS (
    SELECT content_id AS structure_set_id, source_path, declared_species FROM files
    UNION ALL
    SELECT structure_set_id, source_path, NULL
    FROM listed_scans JOIN readings USING (reading_id) JOIN files USING (content_id)
), patient_species AS (
    -- The species in the files that count, else the one that was declared for any file of the patient.
    SELECT pseudonym, coalesce(max(current_sets.species), max(declared_species)) AS known_species
    FROM structure_sets JOIN origins USING (structure_set_id)
    LEFT JOIN current_sets USING (structure_set_id, pseudonym) GROUP BY pseudonym
), verdicts AS (
    SELECT pseudonym, contour_hash, decision AS verdict, category FROM reviews WHERE decision <> 'choose'
    QUALIFY 1 = row_number() OVER (PARTITION BY pseudonym, contour_hash ORDER BY decided_at DESC, review_id DESC)
        AND decision <> 'clear'
), choices AS (
    SELECT pseudonym, contour_hash, roi_name AS picked_name FROM reviews WHERE decision = 'choose'
    QUALIFY 1 = row_number() OVER (PARTITION BY pseudonym ORDER BY decided_at DESC, review_id DESC)
), reference AS (
    SELECT pseudonym, contour_hash, volume_cm3 AS imported_cm3, source AS imported_source, rounding_cm3
    FROM reference_volumes WHERE contour_hash IS NOT NULL AND reading_id IN (SELECT reading_id FROM {current_readings})
    QUALIFY 1 = row_number() OVER (
        PARTITION BY pseudonym, contour_hash ORDER BY source = 'table' DESC, precedence DESC, reading_id DESC, line
    )
), measured AS (
    SELECT * FROM newest_sets
    JOIN patients USING (pseudonym)
    JOIN structures USING (structure_set_id)
    JOIN geometry_metrics USING (structure_id)
    LEFT JOIN choices USING (pseudonym, contour_hash)
), picked AS (
    -- A choice follows its contour through a renaming, and takes one structure where several share it.
    SELECT *,
        picked_name IS NOT NULL AND 1 = row_number() OVER (
            PARTITION BY pseudonym, contour_hash
            ORDER BY roi_name = picked_name DESC, role IN ('gtv', 'node') DESC, study_date NULLS LAST, structure_id
        ) AS is_picked,
        is_picked OR role IN ('gtv', 'node') AS is_gtv,
        n_slices > 0 OR is_listed AND NOT list_contains(flags, 'vanished') AS is_present,
        is_gtv AND is_present AS is_tumour,
        is_tumour AND approval_status IS DISTINCT FROM 'REJECTED' OR is_picked AS is_eligible
    FROM measured
), ranked AS (
    SELECT *,
        dense_rank() OVER (
            PARTITION BY pseudonym
            ORDER BY is_eligible DESC, is_picked DESC, is_listed, coalesce(modality, 'CT') = 'CT' DESC,
                study_date NULLS LAST, day NULLS LAST, approval_status IS NOT DISTINCT FROM 'APPROVED' DESC,
                edited_at DESC NULLS LAST
        ) AS set_rank,
        -- Where a table gives a lesion only a diameter, the lesions of that scan are compared by their diameters.
        bool_or(is_listed AND is_tumour AND volume_cm3 IS NULL AND max_diameter_mm IS NOT NULL)
            OVER (PARTITION BY structure_set_id) AS goes_by_diameter
    FROM picked
), chosen AS (
    SELECT *,
        is_eligible AND 1 = row_number() OVER (
            PARTITION BY pseudonym
            ORDER BY set_rank, structure_set_id, interpreted_type IS NOT DISTINCT FROM 'SECONDARY_NEOPLASM',
                CASE WHEN goes_by_diameter THEN max_diameter_mm END DESC NULLS LAST,
                volume_cm3 DESC NULLS LAST, max_diameter_mm DESC, roi_number, structure_id
        ) AS is_chosen,
        min(structure_set_id) OVER peers <> max(structure_set_id) OVER peers AS is_tied,
        count(*) FILTER (is_tumour) OVER same_set AS n_gtvs,
        bool_or(is_listed AND is_tumour AND max_diameter_mm IS NULL AND (goes_by_diameter OR volume_cm3 IS NULL))
            OVER same_set AS has_unranked_lesion,
        bool_or(role = 'union' AND is_present AND NOT is_picked) OVER same_set AS has_gtv_union,
        bool_or(is_picked) OVER (PARTITION BY pseudonym) AS has_pick
    FROM ranked
    WINDOW peers AS (PARTITION BY pseudonym, set_rank), same_set AS (PARTITION BY structure_set_id)
), shared_gtvs AS (
    SELECT dataset, contour_hash, true AS is_shared FROM picked WHERE is_tumour
    GROUP BY dataset, contour_hash HAVING count(DISTINCT pseudonym) > 1
)
SELECT
    dataset, --: The label that the file was ingested under.
    patient_id, --: The DICOM Patient ID, or the folder's name under --id-from folder.
    pseudonym, --: The random, stable name that reports use for the patient.
    known_species AS species, --: From the DICOM tag or --species; NULL if unknown.
    source_path, --: The file that the structure set came from.
    structure_set_id, --: Identifies the content of the file within its dataset.
    structure_id, --: Identifies the structure: its set and ROI number.
    study_date, --: The date of the imaging study.
    edited_at, --: When the structure set was last edited.
    approval_status, --: APPROVED, UNAPPROVED or REJECTED, where the file says.
    modality, --: The kind of image drawn on (CT, MR, PT), where the file says.
    roi_number, --: The structure's number within its set.
    roi_name, --: The structure's name.
    interpreted_type, --: The RT ROI Interpreted Type. Only a hint: GTVs are found by name.
    CASE WHEN is_gtv THEN 'gtv' ELSE role END AS role, --: gtv, union (of several GTVs), body or other.
    is_chosen, --: True for the one structure that is the patient's tumour in every cohort.
    n_gtvs, --: The number of non-empty GTVs in the structure set.
    has_gtv_union, --: Whether the set holds a non-empty union such as GTV_ALL.
    $metrics
    coalesce(imported_source, CASE WHEN stated_volume_cm3 IS NOT NULL THEN 'dicom' END) AS reference_source, --: Where that came from: table, dvh or dicom.
    contour_hash, --: Identifies the outline itself, or a table's row, whichever file holds it.
    verdict AS review, --: accept or exclude, if this contour was reviewed.
    category AS review_category, --: The category of the reason given in the review.
    list_sort(list_filter(chosen.flags || coalesce(CASE WHEN is_gtv THEN fits.flags END, []) || [
        CASE WHEN chosen.role = 'node' THEN 'nodal_name' END,
        CASE WHEN is_chosen AND NOT is_picked AND n_gtvs > 1 AND has_unranked_lesion THEN 'may_not_be_largest' END,
        CASE WHEN is_chosen AND is_tied THEN 'tied_sets' END,
        CASE WHEN is_tumour AND is_shared THEN 'same_gtv_in_other_patient' END,
        CASE WHEN abs(reference_volume_cm3 - volume_cm3) > 0.2 * reference_volume_cm3 + coalesce(rounding_cm3, 0)
            THEN 'reference_differs' END,
        CASE WHEN rounding_cm3 > 0.1 * reference_volume_cm3 THEN 'reference_rounded' END,
        CASE WHEN is_picked THEN 'chosen_in_review' END,
        CASE WHEN has_tied_revision AND is_chosen THEN 'tied_revisions' END,
        CASE WHEN is_chosen AND (
            verdict IS NULL AND pseudonym IN (SELECT pseudonym FROM verdicts)
            OR NOT has_pick AND pseudonym IN (SELECT pseudonym FROM choices)
        ) THEN 'review_reopened' END
    ], lambda flag: flag IS NOT NULL)) AS flags, --: A list of the oddities found, such as gap or speck.
    measured_from, --: contour, mask or table.
    label AS set_label, --: The label of the structure set or SEG, or the name of the mask's file.
    CASE WHEN is_gtv THEN centroid_mm END AS centre_mm --: The centre of mass, as x, y and z in DICOM's patient coordinates. GTVs only.
FROM chosen
JOIN origins USING (structure_set_id)
JOIN patient_species USING (pseudonym)
LEFT JOIN ellipsoid_fits AS fits USING (structure_id)
LEFT JOIN verdicts USING (pseudonym, contour_hash)
LEFT JOIN reference USING (pseudonym, contour_hash)
LEFT JOIN shared_gtvs USING (dataset, contour_hash)
