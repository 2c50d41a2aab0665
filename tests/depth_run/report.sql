-- The report again, from the ordinary tables of findings and their locations. The experiment's own tables say only
-- which image has which rank.
WITH
image AS (
    SELECT image, job, min(p.rank) AS rank,
        (SELECT count(*) FROM experiment_layers l WHERE l.image = i.image) AS height
    FROM experiment_images i JOIN experiment_picks p USING (image) GROUP BY i.image, job
),
seen AS (
    SELECT image, job, artifact, number, id, rank, height, min(rank) OVER (PARTITION BY id) AS first_rank
    FROM image JOIN verdicts USING (job) JOIN findings USING (artifact)
),
blob AS (
    SELECT rank, bytes, row_number() OVER (PARTITION BY r.input ORDER BY rank) = 1 AS is_read
    FROM image JOIN invocations v USING (job) JOIN results r ON r.id = v.result
),
span (kind, low, high) AS (
    VALUES ('total', 1, 10), ('bucket', 1, 3), ('bucket', 4, 10)
    UNION ALL SELECT 'rank', rank, rank FROM generate_series(1, 10) rank
),
harvest AS (
    SELECT kind, low, json_build_object(
        'images', (SELECT count(*) FROM image WHERE rank BETWEEN low AND high),
        'findings', (SELECT count(DISTINCT id) FROM seen WHERE rank BETWEEN low AND high),
        'new_findings', (SELECT count(DISTINCT id) FROM seen WHERE first_rank BETWEEN low AND high),
        'bytes_read', (SELECT coalesce(sum(bytes), 0) FROM blob WHERE is_read AND rank BETWEEN low AND high),
        'bytes_saved', (SELECT coalesce(sum(bytes), 0) FROM blob WHERE NOT is_read AND rank BETWEEN low AND high)
    ) AS counts FROM span
),
credit AS (
    SELECT s.query AS number, json_build_object(
        'query', s.text,
        'images', count(DISTINCT p.image),
        'findings', count(DISTINCT id),
        'new_in_shallow', count(DISTINCT id) FILTER (WHERE p.rank <= 3)
    ) AS counts
    FROM experiment_searches s LEFT JOIN experiment_picks p USING (query) LEFT JOIN seen USING (image)
    GROUP BY s.query, s.text
),
placed AS (
    SELECT DISTINCT job, id, layer_position AS from_base, height - layer_position + 1 AS from_top
    FROM seen JOIN locations USING (artifact, number) WHERE layer IS NOT NULL
)
SELECT jsonb_build_object(
    'totals', (SELECT counts FROM harvest WHERE kind = 'total'),
    'buckets', (SELECT json_agg(counts ORDER BY low) FROM harvest WHERE kind = 'bucket'),
    'ranks', (SELECT json_agg(counts ORDER BY low) FROM harvest WHERE kind = 'rank'),
    'queries', (SELECT json_agg(counts ORDER BY number) FROM credit),
    'layers', json_build_object(
        'from_base', (SELECT json_agg(it ORDER BY position) FROM (
            SELECT from_base AS position, count(DISTINCT id) AS findings, count(*) AS sightings FROM placed GROUP BY 1
        ) it),
        'from_top', (SELECT json_agg(it ORDER BY position) FROM (
            SELECT from_top AS position, count(DISTINCT id) AS findings, count(*) AS sightings FROM placed GROUP BY 1
        ) it),
        'unattributed_findings', (SELECT count(DISTINCT id) FROM seen WHERE id NOT IN (SELECT id FROM placed)),
        'unattributed_sightings', (SELECT count(*) FROM seen WHERE (job, id) NOT IN (SELECT job, id FROM placed))
    )
);
