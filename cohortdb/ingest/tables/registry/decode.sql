-- Decode registry cases: find each one's cancer and size. This is the only decoder, whatever the file's layout was.
--
-- `cases` holds the reader's codes. The other tables come from code_tables.py.
-- $declared is the cancer that the user declared with --cancer, or NULL.
-- $has_sex and the like tell whether the file has such a column. A declaration settles only what has no column.
-- $step_mm is what a plain table's sizes were rounded to, and $smallest_mm the size that stands for all below it.
-- A condition is NULL where the case leaves it undecided.
INSERT INTO registry_records BY NAME

-- Decide whether the declaration can be about this case.
WITH with_site AS (
    SELECT
        *,
        CASE
            WHEN $declared IS NULL THEN false
            WHEN site IS NOT NULL THEN site IN (SELECT site FROM declared_sites)
            WHEN site_recode IS NOT NULL THEN site_recode IN (SELECT name FROM declared_groups)
            ELSE NOT $has_site
        END AS is_at_declared_site
    FROM cases
    LEFT JOIN sites USING (site)
),

-- Decide the group that the case is known to be in: by SEER's site recode, or else by the declaration.
with_known_group AS (
    SELECT *, coalesce(site_recode, if(is_at_declared_site, $declared, NULL), 'unknown') AS known_group FROM with_site
),

-- Decide the site group, and the place whose size codes apply: by the site, or else by that group.
with_group AS (
    SELECT
        *,
        coalesce(group_of_site, site_group_of_group) AS size_group,
        coalesce(site_code, known_group) AS place
    FROM with_known_group
    JOIN groups USING (known_group)
    LEFT JOIN histologies USING (histology)
),

-- Decide which of SEER's three original size items was in use at diagnosis, and whether the case has several.
-- The item is NULL if the year is missing, or is a range that spans two items.
with_item_of_year AS (
    SELECT
        *,
        CASE
            WHEN year_low >= 2016 THEN 'summary'
            WHEN year_low >= 2004 AND year_high <= 2015 THEN 'cs'
            WHEN year_low >= 1988 AND year_high <= 2003 THEN 'eod'
            WHEN year_high < 1988 THEN 'none'
        END AS item_of_year,
        CASE
            WHEN eod IS NOT NULL THEN cs IS NOT NULL OR summary IS NOT NULL
            ELSE cs IS NOT NULL AND summary IS NOT NULL
        END AS has_several_items
    FROM with_group
),

-- Decide which original code counts: that of the year's item or, if the year does not tell, the only one there is.
with_original_code AS (
    SELECT
        *,
        CASE
            WHEN item_of_year = 'eod' THEN eod
            WHEN item_of_year = 'cs' THEN cs
            WHEN item_of_year = 'summary' THEN summary
            WHEN item_of_year IS NULL AND NOT has_several_items THEN coalesce(eod, cs, summary)
        END AS original_code,
        item_of_year IS NULL AND has_several_items AS has_rival_codes
    FROM with_item_of_year
),

-- Decide the size code and its item: an original one, or else the over-time recode, or else a plain table's size.
with_code AS (
    SELECT
        *,
        coalesce(original_code, over_time, size_from) AS code,
        CASE
            WHEN original_code IS NOT NULL THEN
                CASE
                    WHEN item_of_year IS NOT NULL THEN item_of_year
                    WHEN eod IS NOT NULL THEN 'eod'
                    WHEN cs IS NOT NULL THEN 'cs'
                    ELSE 'summary'
                END
            WHEN over_time IS NOT NULL THEN 'over_time'
            WHEN size_from IS NOT NULL THEN 'table'
        END AS item
    FROM with_original_code
),

-- Name the facts that the next steps ask about. `group_cancer` is the one of the paper's cancers that has this site.
with_facts AS (
    SELECT
        *,
        coalesce(group_cancer = $declared, false) AS is_declared,
        coalesce(histology_class, 0) AS class_of_histology,
        -- In a plain table too, 989 means "989 mm or more", and higher numbers are codes.
        code < 989 AS starts_at_a_size,
        size_to < 989 AS ends_at_a_size
    FROM with_code
    LEFT JOIN papers_cancers USING (size_group)
),

-- Decide each criterion for having the cancer of the site group.
with_criteria AS (
    SELECT
        *,
        CASE
            WHEN year_high < 1988 THEN false
            WHEN year_low >= 1988 THEN true
            -- SEER's size items start in 1988, so a code from one of them dates a case whose year is missing.
            WHEN item <> 'table' THEN true
            WHEN is_declared AND NOT $has_year THEN true
        END AS year_fits,
        CASE
            WHEN is_declared AND NOT $has_behaviour THEN true
            ELSE list_contains(cancer_behaviours, behaviour)
        END AS behaviour_fits,
        CASE
            WHEN is_declared AND NOT $has_histology THEN true
            WHEN NOT $has_histology AND site IS NULL AND group_settles_histology THEN true
            ELSE (cancer_bit & bits_of_cancers) > 0
        END AS histology_fits,
        CASE
            WHEN cancer_sex IS NULL THEN true
            WHEN is_declared AND NOT $has_sex THEN true
            ELSE sex = cancer_sex
        END AS sex_fits,
        CASE
            WHEN youngest_age IS NULL THEN true
            WHEN is_declared AND NOT $has_age THEN true
            WHEN age_low >= youngest_age THEN true
            WHEN age_high < youngest_age THEN false
        END AS age_fits
    FROM with_facts
),

-- Decide whether the case has that cancer, and whether its code can be read as a size or as the start of a bin.
with_verdicts AS (
    SELECT
        *,
        year_fits AND behaviour_fits AND histology_fits AND sex_fits AND age_fits AS has_group_cancer,
        -- For these sites and histologies, the size items hold something else, or nothing.
        NOT (site_has_size AND histology_has_size AND group_has_size) AS code_is_no_size,
        -- Most of SEER's skin tumours are melanomas, whose EOD code is a depth in hundredths of a millimetre.
        item = 'eod' AND histology IS NULL AND coalesce(site_is_skin, group_is_skin) AND group_has_melanoma
            AS may_be_a_depth,
        $has_bins AND item = 'table' AND starts_at_a_size
            AND (size_to IS DISTINCT FROM code OR (code = 0 AND $step_mm > 1)) AS is_bin
    FROM with_criteria
),

-- Decide what the code says about the size.
with_status AS (
    SELECT
        *,
        CASE
            WHEN code IS NULL AND has_rival_codes THEN 'invalid'
            WHEN code IS NULL THEN 'blank'
            WHEN code_is_no_size THEN 'not_applicable'
            WHEN may_be_a_depth THEN 'unknown'
            WHEN is_bin AND size_to < code THEN 'invalid'
            WHEN is_bin AND ends_at_a_size THEN 'interval'
            WHEN is_bin THEN 'at_least'
            ELSE coalesce(special_status, status)
        END AS size_status,
        if(special_status IS NULL, low_mm, special_low_mm) AS code_low_mm,
        if(special_status IS NULL, high_mm, special_high_mm) AS code_high_mm
    FROM with_verdicts
    LEFT JOIN usual_codes USING (item, code)
    LEFT JOIN special_codes USING (item, code, place, class_of_histology)
),

-- Decide the bounds of a size that was rounded. The smallest size reaches down to zero.
with_rounding AS (
    SELECT
        *,
        if(item = 'table', $step_mm, 1) / 2::DOUBLE AS half_step_mm,
        if(code > if(item = 'table', $smallest_mm, 1), code - half_step_mm, 0) AS rounded_from_mm,
        if(item = 'table', coalesce(size_to, code), code) + half_step_mm AS rounded_to_mm
    FROM with_status
)

SELECT
    $reading_id AS reading_id,
    $dataset AS dataset,
    nullif(
        CASE
            WHEN ends_with(patient_id, '.0') THEN patient_id[:-3]  -- a spreadsheet wrote 12 as 12.0
            WHEN contains(patient_id, ' ') OR contains(patient_id, '"') THEN trim(patient_id, ' "')  -- trim is slow
            ELSE patient_id
        END,
        ''
    ) AS patient_id,
    record_number,
    CASE WHEN is_declared AND NOT $has_sex THEN cancer_sex ELSE sex END AS sex,
    age_low,
    age_high,
    year_low,
    year_high,
    site_code AS site,
    -- Without a site, only the group's name tells a file of thyroid cases from one of the larynx.
    if(size_group = 'other' AND site IS NULL, known_group, nullif(size_group, 'unknown')) AS site_group,
    histology,
    behaviour,
    CASE WHEN has_group_cancer THEN group_cancer END AS cancer,
    CASE
        WHEN size_group = 'unknown' THEN 'any'
        WHEN has_group_cancer IS NULL THEN group_cancer
    END AS possible_cancer,
    item AS size_item,
    code_text AS size_code,
    size_status,
    CASE WHEN size_status = 'exact' THEN code END AS size_mm,
    -- A code that stands for a range brings its own bounds.
    CASE WHEN size_status IN ('exact', 'interval', 'at_least') THEN coalesce(code_low_mm, rounded_from_mm) END AS size_low_mm,
    CASE WHEN size_status IN ('exact', 'interval') THEN coalesce(code_high_mm, rounded_to_mm) END AS size_high_mm,
    -- Without the site, only sizes up to the group's lowest limit are sure to be complete.
    CASE WHEN item = 'over_time' THEN coalesce(site_limit_mm, group_limit_mm) END AS size_limit_mm,
    coalesce(n_cases, 1) AS n_cases,
    site_recode,
    -- A blank cell of a column that the file has stays unknown.
    CASE
        WHEN $has_histology AND histology IS NULL THEN NULL
        WHEN $has_behaviour AND behaviour IS NULL THEN NULL
        WHEN is_at_declared_site THEN $declared
    END AS declared_cancer,
    {other_values}::VARCHAR[] AS other_values
FROM with_rounding
