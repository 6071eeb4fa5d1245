-- The readings that count: complete, and not corrected since. A reading is complete once a sighting refers to it.
SELECT * FROM readings WHERE replaced_by IS NULL AND reading_id IN (SELECT reading_id FROM sightings)
