"""What the manual gives another meaning than Spark does, and errors and variables in scripts."""

import pytest

DIFFERENCES = {
    "hash(1)": (4717996019076358352, -559580957),
    "typeof('a')": ("VARCHAR", "string"),
    "to_json(named_struct('a', 1, 'b', string(NULL)))": ('{"a":1,"b":null}', '{"a":1}'),
    "CAST(map('a', 1) AS STRING)": ("{a=1}", "{a -> 1}"),
    '"n"': (16777217, "n"),
    "f = n": (True, False),
    r"'a\n' RLIKE 'a$'": (False, True),
}
ROW = "(SELECT 16777217 AS n, 16777216F AS f)"


@pytest.mark.parametrize("expression", DIFFERENCES)
def test_the_manuals_meaning_stays_with_one_warning(expression, shell):
    query = f"SELECT {expression} AS x FROM {ROW};"
    assert shell.run(2 * query).stderr.count("SET dialect = 'spark'") == 1
    assert not shell.run("SET dialect = 'spark';" + query).stderr
    assert shell.rows(f"{query} SET dialect = 'spark'; {query}") == [
        (v,) for v in DIFFERENCES[expression]
    ]


def test_no_warning_where_the_answer_is_sparks(shell):
    assert not shell.run("SELECT to_json(named_struct('a', 1)), \"text\", 'a' RLIKE 'a$'").stderr


def test_an_error_shows_the_users_text_and_sparks_types(shell):
    message = shell.error("SELECT 1L DIV 2,\n  `nam` FROM (SELECT 1 AS name)")
    assert 'Did you mean "name"?' in message
    assert message.endswith("LINE 2:   `nam` FROM (SELECT 1 AS name)\n           ^\n")
    assert "(ARRAY<STRING>, TIMESTAMP)" in shell.error("SELECT array('a') + now()")
    assert "Did you mean" not in shell.error("SELECT pos_exploding(1)")
    assert "function xpath is not supported" in shell.error("SELECT xpath('<a/>', 'a')")


def test_variables_of_a_script_stay_values(shell):
    awkward = "it's \\ ; DROP TABLE t --"
    script = """CREATE TABLE ${name} AS
        SELECT who AS a, :who AS b, ${who} AS c, '<${who}>' AS d, ${n} + 1 AS e;
        SELECT * FROM t WHERE e > n"""
    given = ["-v", f"who={awkward}", "-v", "name=t", "-v", "n=1"]
    done = shell.call(*given, "--format", "csv", input=script)
    assert done.stdout == f"a,b,c,d,e\n{awkward},{awkward},{awkward},<{awkward}>,2\n", done.stderr
    assert shell.call("-v", "no value", "-c", "SELECT 1").returncode == 2
