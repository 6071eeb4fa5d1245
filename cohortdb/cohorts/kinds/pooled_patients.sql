-- The patients of some datasets. Those with the same ID and an identical outline are one person, unless two
-- hospitals issued the IDs. $datasets stands for the list of datasets.
WITH outlines AS (
    SELECT DISTINCT dataset, pseudonym, lower(patient_id) AS id, contour_hash, measured_from = 'table' AS is_listed,
        max(issuer_digest) OVER (PARTITION BY pseudonym) AS issuer_digest
    FROM patients JOIN structure_sets USING (pseudonym) JOIN structures USING (structure_set_id)
    WHERE dataset IN $datasets AND contour_hash IS NOT NULL
), listed AS (
    SELECT dataset, id, list(contour_hash) AS hashes FROM outlines WHERE is_listed GROUP BY ALL
), sharing_patients AS (
    -- Two centres can each have a patient 7 with a tumour of 20 mm. So equal rows of tables mean the same person only
    -- where most of the IDs that the two datasets share have them.
    SELECT one.dataset, other.dataset AS other_dataset FROM listed AS one JOIN listed AS other USING (id)
    GROUP BY ALL HAVING avg(list_has_any(one.hashes, other.hashes)::INTEGER) > 0.5
), people AS (
    SELECT one.pseudonym, min(other.pseudonym) AS person
    FROM outlines AS one JOIN outlines AS other USING (id, contour_hash)
    LEFT JOIN sharing_patients AS sharing ON sharing.dataset = one.dataset AND other_dataset = other.dataset
    WHERE coalesce(one.issuer_digest = other.issuer_digest, true) AND (NOT one.is_listed OR other_dataset IS NOT NULL)
    GROUP BY 1
)
SELECT dataset, patient_id, pseudonym, coalesce(person, pseudonym) AS person
FROM {current_patients} LEFT JOIN people USING (pseudonym) WHERE dataset IN $datasets
