-- The structure sets that count, with all their revisions. A file of outlines is one set, and a table holds many.
SELECT structure_sets.*, arrival, coalesce(sop_instance_uid, structure_set_id) AS revised, NULL::BIGINT AS turn
FROM structure_sets JOIN {current_readings} ON content_id = structure_set_id
UNION ALL
SELECT structure_sets.*, arrival, 'table ' || scan_time, precedence * 1000000000::BIGINT + reading_id
FROM structure_sets JOIN listed_scans USING (structure_set_id) JOIN {current_readings} USING (reading_id)
