-- The registry files that another of some datasets holds too, perhaps as another edition. Of the two, the one that was
-- corrected last counts, or else the first dataset by name. $datasets stands for the list of datasets.
WITH contents AS (
    SELECT newest_id, dataset, split_part(content_id, '-', 1) AS digest, reading_id = newest_id AS is_newest
    FROM {editions} WHERE kind = 'registry' AND dataset IN $datasets
), pairs AS (
    SELECT own.newest_id AS own_id, own.dataset AS own_dataset,
        other.newest_id AS other_id, other.dataset AS other_dataset,
        bool_or(own.is_newest) AS other_had_own, bool_or(other.is_newest) AS own_had_other
    FROM contents AS own JOIN contents AS other USING (digest) WHERE own.dataset <> other.dataset GROUP BY ALL
)
SELECT own_id FROM pairs WHERE CASE
    WHEN other_had_own AND own_had_other THEN other_dataset < own_dataset
    WHEN other_had_own OR own_had_other THEN other_had_own
    ELSE other_id > own_id
END
