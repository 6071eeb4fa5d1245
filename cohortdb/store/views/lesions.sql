-- One row per lesion and scan. It also has the columns of structure_metrics, for the outline that counts.
SELECT
    dataset, patient_id, metrics.pseudonym,
    lesion_id, --: Identifies the lesion, in every scan that it was followed through.
    scan_number, --: The scan's place among the patient's scans, from 1, in the order of time.
    day, --: The days since the patient's first scan; NULL if a date is missing.
    is_primary, --: False for a lymph node or a secondary tumour.
    metrics.* EXCLUDE (dataset, patient_id, pseudonym)
FROM structure_metrics AS metrics
JOIN (
    FROM lesion_outlines QUALIFY set_order = min(set_order) OVER (PARTITION BY lesion_id, scan_number)
) AS outlines USING (structure_id)
