-- One row per lesion and scan. It also has the columns of structure_metrics, for the outline that is used.
SELECT
    dataset, patient_id, metrics.pseudonym,
    lesion_id, --: Identifies the lesion, and is the same in all its linked scans.
    scan_number, --: The number of the scan among the patient's scans, from 1, in order of time.
    day, --: The days since the patient's first scan; NULL if a date is missing.
    is_primary, --: False for a lymph node or a secondary tumour.
    metrics.* EXCLUDE (dataset, patient_id, pseudonym)
FROM structure_metrics AS metrics
JOIN (
    FROM lesion_outlines QUALIFY set_order = min(set_order) OVER (PARTITION BY lesion_id, scan_number)
) AS outlines USING (structure_id)
