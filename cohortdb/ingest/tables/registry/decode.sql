-- The one decoder. `cases` holds the reader's codes, whatever the layout was.
-- $declared is the cancer that the export's query fixed; it settles only what the file has no column for.
INSERT INTO registry_records BY NAME
WITH located AS (
    SELECT cases.* EXCLUDE (site_group), site_code,
        coalesce(own_group, site_group, if($has_site, NULL, $declared_group), 'unknown') AS size_group,
        own_limit_mm,
        coalesce(has_size, true)
            AND NOT coalesce(histology BETWEEN 8720 AND 8790 OR histology = 9140 OR histology >= 9590, false) AS is_sized,
        CASE WHEN year_low >= 2016 THEN 3 WHEN year_low >= 2004 AND year_high <= 2015 THEN 2
            WHEN year_low >= 1988 AND year_high <= 2003 THEN 1 WHEN year_high < 1988 THEN 0 END AS era,
        (eod IS NOT NULL)::TINYINT + (cs IS NOT NULL)::TINYINT + (summary IS NOT NULL)::TINYINT AS n_items,
        CASE WHEN era = 1 THEN eod WHEN era = 2 THEN cs WHEN era = 3 THEN summary
            WHEN era IS NULL AND n_items = 1 THEN coalesce(eod, cs, summary) END AS original,
        CASE WHEN original IS NOT NULL THEN coalesce(era, if(eod IS NOT NULL, 1, if(cs IS NOT NULL, 2, 3)))
            WHEN over_time IS NOT NULL THEN 4 WHEN size_from IS NOT NULL THEN 5 END AS item_number,
        coalesce(original, over_time, size_from) AS code
    FROM cases LEFT JOIN sites USING (site)
), judged AS (
    SELECT *,
        -- SEER's size items start in 1988, so a code from one of them dates a case whose year is missing.
        CASE WHEN year_high < 1988 THEN false
            WHEN year_low >= 1988 OR item_number <= 4 OR (is_declared AND NOT $has_year) THEN true END
        AND if($has_behaviour OR NOT is_declared, if(size_group = 'nervous', behaviour <> 2, behaviour = 3), true)
        AND CASE
            WHEN NOT $has_histology AND (is_declared OR site IS NULL AND size_group IN ('breast', 'liver', 'nasopharynx')) THEN true
            WHEN size_group = 'lung' THEN histology BETWEEN 8010 AND 8576 AND histology NOT BETWEEN 8041 AND 8045
            WHEN size_group = 'nervous' THEN histology BETWEEN 9530 AND 9539
            ELSE histology NOT BETWEEN 9050 AND 9055 AND histology <> 9140 AND histology < 9590
        END
        AND (size_group <> 'breast' OR (
            if($has_sex OR NOT is_declared, sex = 'female', true)
            AND if($has_age OR NOT is_declared, CASE WHEN age_low > 15 THEN true WHEN age_high <= 15 THEN false END, true)
        )) AS qualifies
    FROM (SELECT *, size_group IS NOT DISTINCT FROM $declared_group AS is_declared FROM located)
)
SELECT
    $reading_id AS reading_id,
    $dataset AS dataset,
    nullif(if(ends_with(patient_id, '.0'), patient_id[:-3], trim(patient_id, ' "')), '') AS patient_id,
    record_number,
    if(NOT $has_sex AND is_declared AND size_group = 'breast', 'female', sex) AS sex,
    age_low, age_high, year_low, year_high,
    site_code AS site,
    nullif(size_group, 'unknown') AS site_group,
    histology, behaviour,
    if(qualifies, group_cancer, NULL) AS cancer,
    if(size_group = 'unknown', 'any', if(qualifies IS NULL, group_cancer, NULL)) AS possible_cancer,
    item AS size_item,
    code_text AS size_code,
    CASE
        WHEN code IS NULL THEN if(n_items > 1 AND era IS NULL, 'invalid', 'blank')
        WHEN NOT is_sized THEN 'not_applicable'
        WHEN item_number = 5 AND $has_bins AND code < 989 AND size_to IS DISTINCT FROM code
            THEN if(size_to < code, 'invalid', if(size_to < 989, 'interval', 'at_least'))
        ELSE status
    END AS size_status,
    if(size_status = 'exact', code, NULL) AS size_mm,
    if(size_status IN ('exact', 'interval', 'at_least'), coalesce(low_mm, if(code > 1, code - 0.5::DOUBLE, 0)), NULL) AS size_low_mm,
    if(size_status IN ('exact', 'interval'), coalesce(high_mm, if(item_number = 5, coalesce(size_to, code), code) + 0.5::DOUBLE), NULL) AS size_high_mm,
    -- Without the subsite, only sizes up to the group's lowest limit are sure to be complete.
    if(item_number = 4, coalesce(own_limit_mm, group_limit_mm), NULL) AS size_limit_mm,
    coalesce(n_cases, 1) AS n_cases
FROM judged
JOIN site_groups USING (size_group)
LEFT JOIN size_codes USING (item_number, size_group, code)
