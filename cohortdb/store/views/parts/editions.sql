-- Each reading that counts, as `newest_id`, with itself and with every earlier edition that it has corrected.
WITH RECURSIVE editions AS (
    SELECT reading_id AS newest_id, * FROM {current_readings}
    UNION ALL
    SELECT editions.newest_id, readings.* FROM readings JOIN editions ON readings.replaced_by = editions.reading_id
)
FROM editions
