-- The patients who have a structure set that counts.
SELECT * FROM patients WHERE pseudonym IN (
    SELECT pseudonym FROM structure_sets WHERE structure_set_id IN (SELECT content_id FROM {current_readings})
)
