-- The outlines that each lesion's name and each time of the clinical tables stand for. NULL stands for all.
WITH keys AS (
    SELECT DISTINCT pseudonym, lesion, scan_time FROM clinical_values WHERE lesion IS NOT NULL OR scan_time IS NOT NULL
), outlines AS (
    SELECT structure_id, outlines.pseudonym, lesion_id, scan_number, lower(roi_name) AS own_name,
        [
            sets.study_date::VARCHAR,
            'day ' || coalesce(sets.day, outlines.day),
            CASE WHEN measured_from = 'table' AND sets.study_date IS NULL AND sets.day IS NULL THEN '' END
        ] AS times
    FROM lesion_outlines AS outlines
    JOIN structures USING (structure_id)
    JOIN structure_sets AS sets USING (structure_set_id)
), scan_times AS (
    SELECT DISTINCT pseudonym, scan_number, unnest(times) AS scan_time FROM outlines
), names AS (
    -- A name that two lesions of one scan share stands for neither.
    SELECT pseudonym, scan_number, own_name AS lesion, min(lesion_id) AS lesion_id FROM outlines
    WHERE own_name <> '' GROUP BY ALL HAVING count(DISTINCT lesion_id) = 1
)
SELECT pseudonym, lesion, scan_time, structure_id, own_name
FROM keys JOIN scan_times USING (pseudonym, scan_time) JOIN outlines USING (pseudonym, scan_number)
WHERE lesion IS NULL
UNION
SELECT pseudonym, lesion, scan_time, structure_id, own_name
FROM keys JOIN names USING (pseudonym, lesion) JOIN outlines USING (pseudonym, lesion_id)
WHERE scan_time IS NULL
UNION
SELECT pseudonym, lesion, scan_time, structure_id, own_name
FROM keys JOIN scan_times USING (pseudonym, scan_time)
JOIN names USING (pseudonym, scan_number, lesion)
JOIN outlines USING (pseudonym, scan_number, lesion_id)
