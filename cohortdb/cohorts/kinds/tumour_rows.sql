-- tumour_rows.py fills in each word that starts with a dollar sign.
WITH outlines AS MATERIALIZED (
    SELECT *, $is_in_set AS is_in_set, $is_named AS is_named FROM ($outlines)
), with_gtvs AS (
    SELECT dataset, patient_id, pseudonym, max(scan_number) AS n_scans,
        bool_or(is_in_set) AS has_set, bool_or(is_in_set AND is_named) AS has_structure
    FROM outlines GROUP BY ALL
), admitted AS MATERIALIZED (
    $choice
), counted AS MATERIALIZED (
    -- The lesions that make up the rows. Those of one total share their member.
    SELECT *, $member AS member,
        count(*) OVER (PARTITION BY $member) AS n_followed,
        count(*) FILTER (NOT has_gone) OVER (PARTITION BY $member) AS n_lesions
    FROM admitted WHERE is_at_scan AND $is_counted
), later_sizes AS (
    -- A total is followed only through the scans that have all its lesions.
    SELECT member, later.scan_number,
        struct_pack(day := min(later.day), volume_cm3 := $later_volume, diameter_mm := $later_diameter) AS sizes
    FROM counted JOIN admitted AS later USING (lesion_id)
    WHERE later.scan_number >= counted.scan_number AND later.review IS DISTINCT FROM 'exclude'
    GROUP BY member, later.scan_number HAVING count(*) = min(n_followed)
), courses AS (
    SELECT member, list(sizes ORDER BY scan_number) AS course FROM later_sizes GROUP BY member
)
SELECT $columns,
    struct_pack(lesion_id, scan_number, day, is_primary) AS lesions,
    struct_pack(has_set, has_structure, has_gone, n_lesions, n_scans, course) AS lesion_choice
FROM with_gtvs LEFT JOIN ($members) USING (dataset, patient_id, pseudonym) LEFT JOIN courses USING (member)
