-- One row per structure, in the newest revision of its structure set.
WITH newest_sets AS (
    SELECT * FROM structure_sets
    QUALIFY 1 = row_number() OVER (
        PARTITION BY pseudonym, coalesce(sop_instance_uid, structure_set_id)
        ORDER BY edited_at DESC NULLS LAST, created_at DESC NULLS LAST, structure_set_id
    )
), origins AS (
    -- A path that still holds the set comes before one that was overwritten since.
    SELECT content_id AS structure_set_id, arg_min(path, (overwritten, file_id)) AS source_path,
        max(declared) AS declared_species
    FROM (
        SELECT *, content_id <> arg_max(content_id, file_id) OVER (PARTITION BY import_dataset, path) AS overwritten
        FROM sightings JOIN (SELECT import_id, dataset AS import_dataset FROM imports) USING (import_id)
        WHERE kind = 'contours'
    )
    GROUP BY content_id
), patient_species AS (
    SELECT pseudonym, max(coalesce(species, declared_species)) AS known_species
    FROM structure_sets JOIN origins USING (structure_set_id) GROUP BY pseudonym
), verdicts AS (
    SELECT pseudonym, contour_hash, decision AS verdict, category FROM reviews WHERE decision <> 'choose'
    QUALIFY 1 = row_number() OVER (PARTITION BY pseudonym, contour_hash ORDER BY decided_at DESC, review_id DESC)
        AND decision <> 'clear'
), choices AS (
    SELECT pseudonym, contour_hash, roi_name AS picked_name FROM reviews WHERE decision = 'choose'
    QUALIFY 1 = row_number() OVER (PARTITION BY pseudonym ORDER BY decided_at DESC, review_id DESC)
), reference AS (
    SELECT pseudonym, contour_hash, volume_cm3 AS imported_cm3, source AS imported_source
    FROM reference_volumes WHERE contour_hash IS NOT NULL AND (source = 'dvh' OR file_id IN (
        -- A corrected table replaces the one at its path.
        SELECT max(file_id) FROM sightings JOIN imports USING (import_id) WHERE kind = 'volumes' GROUP BY dataset, path
    ))
    QUALIFY 1 = row_number() OVER (PARTITION BY pseudonym, contour_hash ORDER BY source = 'table' DESC, file_id DESC, line)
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
        is_gtv AND n_slices > 0 AS is_tumour,
        is_tumour AND approval_status IS DISTINCT FROM 'REJECTED' OR is_picked AS is_eligible
    FROM measured
), ranked AS (
    SELECT *,
        dense_rank() OVER (
            PARTITION BY pseudonym
            ORDER BY is_eligible DESC, is_picked DESC, coalesce(modality, 'CT') = 'CT' DESC, study_date NULLS LAST,
                approval_status IS NOT DISTINCT FROM 'APPROVED' DESC, edited_at DESC NULLS LAST
        ) AS set_rank
    FROM picked
), chosen AS (
    SELECT *,
        is_eligible AND 1 = row_number() OVER (
            PARTITION BY pseudonym
            ORDER BY set_rank, structure_set_id, volume_cm3 DESC NULLS LAST, max_diameter_mm DESC, roi_number
        ) AS is_chosen,
        min(structure_set_id) OVER peers <> max(structure_set_id) OVER peers AS is_tied,
        count(*) FILTER (is_tumour) OVER same_set AS n_gtvs,
        bool_or(role = 'union' AND n_slices > 0 AND NOT is_picked) OVER same_set AS has_gtv_union,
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
    if(is_gtv, 'gtv', role) AS role, --: gtv, union (of several GTVs), body or other.
    is_chosen, --: True for the one structure that is the patient's tumour in every cohort.
    n_gtvs, --: The number of non-empty GTVs in the structure set.
    has_gtv_union, --: Whether the set holds a non-empty union such as GTV_ALL.
    n_slices, --: The number of planes with a closed contour.
    slice_spacing_mm, --: The slice spacing used; the mean thickness where it changes within the structure.
    spacing_source, --: pixel_planes, own_planes or frame (all structures in the frame of reference).
    if(is_gtv, n_pieces, NULL) AS n_pieces, --: Pieces connected in 3D, without harmless specks. GTVs only.
    volume_cm3, --: Area times slice spacing. In a cohort with --volume reference, the reference volume.
    volume_cm3 AS contour_volume_cm3, --: Area times slice spacing, whichever volume a cohort uses.
    max_diameter_mm, --: The largest distance between two contour points.
    if(is_gtv, max_in_plane_diameter_mm, NULL) AS max_in_plane_diameter_mm, --: The largest distance within one slice. GTVs only.
    if(is_gtv, diameters_mm[1], NULL) AS ellipsoid_a_mm, --: The largest diameter of the fitted ellipsoid. GTVs only.
    if(is_gtv, diameters_mm[2], NULL) AS ellipsoid_b_mm, --: Its middle diameter.
    if(is_gtv, diameters_mm[3], NULL) AS ellipsoid_c_mm, --: Its smallest diameter.
    pi() / 6000 * ellipsoid_a_mm * ellipsoid_b_mm * ellipsoid_c_mm AS ellipsoid_volume_cm3, --: The volume of the fitted ellipsoid.
    abs(ellipsoid_volume_cm3 - volume_cm3) / volume_cm3 AS ellipsoid_mismatch, --: The ellipsoid's difference from volume_cm3, as a share of it.
    coalesce(imported_cm3, stated_volume_cm3) AS reference_volume_cm3, --: The planning system's own volume.
    coalesce(imported_source, if(stated_volume_cm3 IS NULL, NULL, 'dicom')) AS reference_source, --: Where that came from: table, dvh or dicom.
    contour_hash, --: Identifies the outline itself, whichever file holds it.
    verdict AS review, --: accept or exclude, if this contour was reviewed.
    category AS review_category, --: The category of the reason given in the review.
    list_sort(list_filter(chosen.flags || coalesce(if(is_gtv, fits.flags, NULL), []) || [
        if(chosen.role = 'node', 'nodal_name', NULL),
        if(is_chosen AND is_tied, 'tied_sets', NULL),
        if(is_tumour AND is_shared, 'same_gtv_in_other_patient', NULL),
        if(abs(reference_volume_cm3 - volume_cm3) > 0.2 * reference_volume_cm3, 'reference_differs', NULL),
        if(is_picked, 'chosen_in_review', NULL),
        if(is_chosen AND (
            verdict IS NULL AND pseudonym IN (SELECT pseudonym FROM verdicts)
            OR NOT has_pick AND pseudonym IN (SELECT pseudonym FROM choices)
        ), 'review_reopened', NULL)
    ], lambda flag: flag IS NOT NULL)) AS flags --: A list of the oddities found, such as gap or speck.
FROM chosen
JOIN origins USING (structure_set_id)
JOIN patient_species USING (pseudonym)
LEFT JOIN ellipsoid_fits AS fits USING (structure_id)
LEFT JOIN verdicts USING (pseudonym, contour_hash)
LEFT JOIN reference USING (pseudonym, contour_hash)
LEFT JOIN shared_gtvs USING (dataset, contour_hash)
