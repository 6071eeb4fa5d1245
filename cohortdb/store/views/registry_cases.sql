-- One row per registry tumour, or per table cell of n_cases tumours.
SELECT
    dataset, --: The dataset that the file was ingested into.
    reading_id AS file_id, --: Identifies the file that the case came from.
    patient_id, --: The registry's patient ID, if exported. It changes between releases.
    record_number, --: The number of the tumour among the patient's tumours.
    sex, --: female or male.
    age_low, --: The lowest age at diagnosis, in years, that the record allows.
    age_high, --: The highest such age; NULL for an open age group such as 85+.
    CASE WHEN year_low = year_high THEN year_low END AS year, --: The year of diagnosis; NULL for a range of years.
    year_low, --: The first year of diagnosis that the record allows.
    year_high, --: The last such year.
    site, --: The ICD-O-3 site, such as C341.
    histology, --: The ICD-O-3 histology, such as 8140.
    behaviour, --: 0 benign, 1 borderline, 2 in situ, 3 malignant.
    cancer, --: breast, nsclc, meningioma, nasopharynx or liver, if the case meets that cohort's definition.
    possible_cancer, --: The cancer that the case may have, if values are missing. It is any if the site is unknown.
    size_item, --: The variable that the size came from: eod, cs, summary, over_time or table.
    size_code, --: The size as the file codes it. Never read it as millimetres.
    size_status, --: exact, interval or at_least for a size; otherwise why there is none, such as unknown.
    size_mm, --: The recorded size, where it is exact.
    size_low_mm, --: The continuous lower bound of the size.
    size_high_mm, --: The continuous upper bound; NULL if there is none.
    size_limit_mm, --: The largest size that the over-time recode keeps for this subsite.
    n_cases, --: The number of tumours in this row. Count cases with sum(n_cases).
    site_recode, --: The group of SEER's site recode, if exported, as --cancer names it.
    declared_cancer --: The cancer that was declared for the file, if it is used in place of missing columns.
    -- The exports' other columns come here.
FROM registry_records AS cases
WHERE reading_id IN (SELECT reading_id FROM {current_readings})
    AND NOT EXISTS (
        FROM replaced_cases AS replaced
        WHERE replaced.replaced_by IN (SELECT reading_id FROM {current_readings})
            AND replaced.reading_id = cases.reading_id
            AND replaced.site_group IS NOT DISTINCT FROM cases.site_group
            AND replaced.site IS NOT DISTINCT FROM cases.site
            AND replaced.year_low IS NOT DISTINCT FROM cases.year_low
            AND replaced.year_high IS NOT DISTINCT FROM cases.year_high
    )
