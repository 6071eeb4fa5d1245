-- Decode registry cases: find each one's cancer and size. This is the only decoder, whatever the file's layout was.
--
-- `cases` holds the reader's codes. `sites`, `site_groups` and `size_codes` come from code_tables.py.
-- $declared_group is the site group of the cancer that the user declared with --cancer, or NULL.
-- $has_sex and the like tell whether the file has such a column. A declaration settles only what has no column.
-- A condition is NULL where the case leaves it undecided.
INSERT INTO registry_records BY NAME

-- Decide the site group: by the site, or else by SEER's site recode, or else by the declaration.
WITH with_group AS (
    SELECT
        cases.* EXCLUDE (site_group),
        site_code,
        site_has_size,
        site_limit_mm,
        coalesce(group_of_site, cases.site_group, if($has_site, NULL, $declared_group), 'unknown') AS size_group
    FROM cases
    LEFT JOIN sites USING (site)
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

-- Name the facts that the next steps ask about. Histologies and behaviours are those of ICD-O-3.
with_facts AS (
    SELECT
        *,
        size_group IS NOT DISTINCT FROM $declared_group AS is_declared,
        behaviour = 2 AS is_in_situ,
        behaviour = 3 AS is_malignant,
        histology BETWEEN 8010 AND 8576 AS is_carcinoma,
        histology BETWEEN 8041 AND 8045 AS is_small_cell,
        histology BETWEEN 8720 AND 8790 AS is_melanoma,
        histology BETWEEN 9050 AND 9055 AS is_mesothelioma,
        histology = 9140 AS is_kaposi_sarcoma,
        histology BETWEEN 9530 AND 9539 AS is_meningioma,
        histology >= 9590 AS is_lymphoma_or_leukaemia,
        -- In a plain table too, 989 means "989 mm or more", and higher numbers are codes.
        code < 989 AS starts_at_a_size,
        size_to < 989 AS ends_at_a_size
    FROM with_code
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
            WHEN size_group = 'nervous' THEN NOT is_in_situ
            ELSE is_malignant
        END AS behaviour_fits,
        CASE
            WHEN is_declared AND NOT $has_histology THEN true
            -- Without a site, the group is from SEER's site recode, which already leaves out the three kinds below.
            WHEN NOT $has_histology AND site IS NULL AND size_group IN ('breast', 'liver', 'nasopharynx') THEN true
            WHEN size_group = 'lung' THEN is_carcinoma AND NOT is_small_cell
            WHEN size_group = 'nervous' THEN is_meningioma
            ELSE NOT (is_mesothelioma OR is_kaposi_sarcoma OR is_lymphoma_or_leukaemia)
        END AS histology_fits,
        CASE
            WHEN size_group <> 'breast' THEN true
            WHEN is_declared AND NOT $has_sex THEN true
            ELSE sex = 'female'
        END AS sex_fits,
        CASE
            WHEN size_group <> 'breast' THEN true
            WHEN is_declared AND NOT $has_age THEN true
            WHEN age_low > 15 THEN true
            WHEN age_high <= 15 THEN false
        END AS age_fits
    FROM with_facts
),

-- Decide whether the case has that cancer, and whether its code can be read as a size or as the start of a bin.
with_verdicts AS (
    SELECT
        *,
        year_fits AND behaviour_fits AND histology_fits AND sex_fits AND age_fits AS has_group_cancer,
        -- For these sites and histologies, the size items hold something else, or nothing.
        NOT site_has_size OR is_melanoma OR is_kaposi_sarcoma OR is_lymphoma_or_leukaemia AS code_is_no_size,
        $has_bins AND item = 'table' AND starts_at_a_size AND size_to IS DISTINCT FROM code AS is_bin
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
            WHEN is_bin AND size_to < code THEN 'invalid'
            WHEN is_bin AND ends_at_a_size THEN 'interval'
            WHEN is_bin THEN 'at_least'
            ELSE size_codes.status
        END AS size_status
    FROM with_verdicts
    JOIN site_groups USING (size_group)
    LEFT JOIN size_codes USING (item, size_group, code)
),

-- Decide the bounds of a size that was rounded to whole millimetres. The smallest size reaches down to zero.
with_rounding AS (
    SELECT
        *,
        if(code > 1, code - 0.5::DOUBLE, 0) AS rounded_from_mm,
        if(item = 'table', coalesce(size_to, code), code) + 0.5::DOUBLE AS rounded_to_mm
    FROM with_status
)

SELECT
    $reading_id AS reading_id,
    $dataset AS dataset,
    nullif(
        CASE
            WHEN ends_with(patient_id, '.0') THEN patient_id[:-3]  -- a spreadsheet wrote 12 as 12.0
            ELSE trim(patient_id, ' "')
        END,
        ''
    ) AS patient_id,
    record_number,
    CASE WHEN is_declared AND NOT $has_sex AND size_group = 'breast' THEN 'female' ELSE sex END AS sex,
    age_low,
    age_high,
    year_low,
    year_high,
    site_code AS site,
    nullif(size_group, 'unknown') AS site_group,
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
    CASE WHEN size_status IN ('exact', 'interval', 'at_least') THEN coalesce(low_mm, rounded_from_mm) END AS size_low_mm,
    CASE WHEN size_status IN ('exact', 'interval') THEN coalesce(high_mm, rounded_to_mm) END AS size_high_mm,
    -- Without the site, only sizes up to the group's lowest limit are sure to be complete.
    CASE WHEN item = 'over_time' THEN coalesce(site_limit_mm, group_limit_mm) END AS size_limit_mm,
    coalesce(n_cases, 1) AS n_cases
FROM with_rounding
