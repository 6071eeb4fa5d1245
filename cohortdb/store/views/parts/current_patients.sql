-- The patients who have a structure set that counts.
SELECT * FROM patients WHERE pseudonym IN (SELECT pseudonym FROM {current_sets})
