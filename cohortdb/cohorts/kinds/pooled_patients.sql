-- The patients of some datasets. Those with the same ID and an identical outline are one person, unless two
-- hospitals issued the IDs. $datasets stands for the list of datasets.
WITH outlines AS (
    SELECT DISTINCT pseudonym, lower(patient_id) AS id, contour_hash,
        max(issuer_digest) OVER (PARTITION BY pseudonym) AS issuer_digest
    FROM patients JOIN structure_sets USING (pseudonym) JOIN structures USING (structure_set_id)
    WHERE dataset IN $datasets AND contour_hash IS NOT NULL
), people AS (
    SELECT one.pseudonym, min(other.pseudonym) AS person
    FROM outlines AS one JOIN outlines AS other USING (id, contour_hash)
    WHERE coalesce(one.issuer_digest = other.issuer_digest, true) GROUP BY 1
)
SELECT dataset, patient_id, pseudonym, coalesce(person, pseudonym) AS person
FROM {current_patients} LEFT JOIN people USING (pseudonym) WHERE dataset IN $datasets
