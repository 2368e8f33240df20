"""Whole queries give Spark's rows: aggregates, windows, generators, set operations and syntax."""

import pytest
from conversation import records_of

from spark.judge import NEEDS_SPARK

pytestmark = NEEDS_SPARK

TABLE = """t AS (SELECT * FROM VALUES
    (1, 'a', 10, 1.5, array(2, NULL), map('k', 1), named_struct('x', 1, 'y', 'p'),
        '2024-01-01 00:04:00'),
    (2, 'a', NULL, 2.25, array(2, 1), map('k', NULL, 'l', 2), named_struct('x', NULL, 'y', 'q'),
        '2024-01-01 00:06:00'),
    (3, 'b', 7, NULL, NULL, NULL, NULL, NULL),
    (4, NULL, 7, -3.0, array(), map(), named_struct('x', 1, 'y', NULL),
        '1969-12-31 23:59:00'),
    (5, 'b', NULL, 100.0, array(NULL), map('m', 0), named_struct('x', 0, 'y', 'r'),
        '2024-01-01 00:10:00')
    AS v(id, g, n, d, a, m, s, ts))"""

QUERIES = """
SELECT g, max_by(n, id), min_by(n, -id), count(n, d), count(DISTINCT g, n), sum(d), avg(d)
    FROM t GROUP BY g
SELECT sort_array(array_agg(n)), sort_array(collect_set(n)),
    collect_list(n) FILTER (WHERE id > 9) FROM t
SELECT min(s), max(s), min(a), max(a), max_by(id, s), min_by(id, a) FROM t
SELECT first(n) IGNORE NULLS, last(n, true), last(n), any_value(d, true), count_if(n > 99) FROM t
SELECT percentile(d, 0.3), percentile(n, array(0, 0.5)), percentile_approx(d, 0.5), median(d) FROM t
SELECT percentile_cont(0.25) WITHIN GROUP (ORDER BY d DESC),
    percentile_disc(0.6) WITHIN GROUP (ORDER BY n) FROM t
SELECT g, round(stddev(d), 9), round(skewness(d), 9), round(kurtosis(d), 9), regr_count(n, d),
    regr_slope(n, id) FROM t GROUP BY g
SELECT listagg(g, '-') WITHIN GROUP (ORDER BY id DESC), approx_count_distinct(g),
    sum(CAST(n AS STRING)) FROM t
SELECT sum(n), avg(n), collect_list(n), bool_and(n > 1), approx_count_distinct(n),
    max_by(g, n) FROM t WHERE id > 9
SELECT id, last(n, true) OVER w, first_value(n) OVER w, lag(n) IGNORE NULLS OVER w,
    collect_list(n) OVER w FROM t WINDOW w AS (ORDER BY id DESC)
SELECT id, rank() OVER (ORDER BY s), dense_rank() OVER (ORDER BY a DESC),
    lead(n, 1, -1) OVER (ORDER BY id) FROM t
SELECT id FROM t ORDER BY a, id LIMIT 3
SELECT id FROM t ORDER BY s DESC LIMIT 2
SELECT g, n, count(*), grouping_id(), grouping(n) FROM t GROUP BY g, n WITH ROLLUP
SELECT g, n, sum(id) FROM t GROUP BY g, n WITH CUBE
SELECT g, n, sum(id) FROM t GROUP BY g, n GROUPING SETS ((g), (n))
SELECT id, posexplode(a) FROM t
SELECT id, explode_outer(m) AS (k, v) FROM t
SELECT id, inline_outer(array(s)) FROM t
SELECT id, p, e FROM t LATERAL VIEW OUTER posexplode(a) x AS p, e
SELECT id, k, y.col FROM t LATERAL VIEW explode(m) x AS k, v LATERAL VIEW OUTER explode(a) y
SELECT stack(2, id, g, n) FROM t
SELECT id, json_tuple(to_json(s), 'y', 'x') AS (y, x) FROM t
SELECT g, window.start, count(*) FROM t
    GROUP BY g, window(ts, '10 minutes', '4 minutes', '1 minute')
SELECT 3.14F = '3.14', 3.14F = '3.14'::FLOAT, 0.5F = '0.5'
SELECT n FROM t UNION SELECT '007'
SELECT * FROM (SELECT d FROM t EXCEPT SELECT '1.50') UNION ALL SELECT 0.1F
SELECT s FROM t UNION ALL SELECT named_struct('y', 9, 'x', 'z')
SELECT id FROM t WHERE (g, n) NOT IN (SELECT 'a', 10 UNION ALL SELECT 'b', NULL)
SELECT id FROM t WHERE n NOT IN (SELECT n FROM t WHERE id < 3) OR n NOT IN (SELECT 7)
SELECT x.id, y.id FROM t x JOIN t y ON x.s = y.s AND CAST(x.id AS STRING) = y.id
SELECT s.*, t.s.*, struct(*) FROM t
SELECT id name, g value, n at, d returns FROM t WHERE g LIKE ALL ('%', "a") OR g ILIKE ANY ('B')
SELECT parse_json(to_json(s)):y::string, parse_json(to_json(m)):['k']::int FROM t
SELECT * FROM (SELECT g, n, id FROM t) x JOIN (SELECT d, id FROM t) y USING (id)
    LEFT JOIN (SELECT 7 AS n, 1 AS z) USING (n)
SELECT * FROM (SELECT g, id FROM t) x FULL JOIN (SELECT 9 AS id) USING (id)
    JOIN (SELECT 1 AS id) z ON z.id <= x.id
SELECT count(*) FROM t JOIN (SELECT '1.504' AS d UNION ALL SELECT '2.250') USING (d)
SELECT id FROM t WHERE n IN (SELECT '007' AS k)
    OR CAST(id AS STRING) NOT IN (SELECT d FROM t WHERE d > 0)
SELECT l.y, size(l.x), array(named_struct('in', s)).in.x FROM (SELECT s, array(s, s) AS l FROM t)
SELECT * FROM (SELECT g, n, d FROM t) PIVOT (count(*) AS c, count(d) AS e FOR n IN (7, 10))
SELECT g, count(*) FROM t WHERE id > 9 GROUP BY ROLLUP (g)
SELECT from_json(j, 'a INT, _corrupt_record STRING')
    FROM VALUES ('{"a": 1}'), ('{bad'), ('{"a": "x"}') v(j)
SELECT id FROM t DISTRIBUTE BY g SORT BY id
SELECT rand(7), randn(7) FROM range(0, 3, 1, 1)
"""


@pytest.mark.parametrize("query", QUERIES.replace("\n    ", " ").strip().splitlines())
def test_rows(query, spark, talk):
    query = f"WITH {TABLE} {query}"
    ours = talk.records("SET dialect = 'spark'; " + query.replace(", 1, 1)", ")"))

    def values(records):
        return sorted((repr([value for _, value in row]), count) for row, count in records.items())

    theirs = spark.session.sql(query)
    theirs = theirs.toDF(*(f"c{n}" for n in range(len(theirs.columns))))
    assert values(ours) == values(records_of(theirs.toArrow()))
