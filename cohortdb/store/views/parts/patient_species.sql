-- Each patient's species: that in the files that count, else the one that was declared for any of their files.
SELECT pseudonym, coalesce(max(species) FILTER (is_current), max(declared_species)) AS known_species
FROM (SELECT *, structure_set_id IN (SELECT structure_set_id FROM {current_sets}) AS is_current FROM structure_sets)
LEFT JOIN (
    SELECT content_id AS structure_set_id, species AS declared_species FROM sightings JOIN readings USING (reading_id, kind)
) USING (structure_set_id)
GROUP BY pseudonym
