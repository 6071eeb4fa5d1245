-- Each path of each dataset, as its latest ingest found it.
SELECT * FROM sightings JOIN imports USING (import_id)
QUALIFY file_id = max(file_id) OVER (PARTITION BY dataset, path)
