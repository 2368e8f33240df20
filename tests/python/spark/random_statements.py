"""Random tables, and statements that change them. Expressions stay simple on purpose."""

import random
from dataclasses import dataclass, field

from support import backticked

from spark.values import literal, row_sql, type_sql

TABLES = ["t", "e", "orders"]
ALIASES = ["t", "s", "target", "source", "old"]
FUNCTIONS = ["user", "current_role", "current_date", "current_user", "current_schema"]
FUNCTIONS += ["session_user", "current_catalog", "current_timestamp", "localtime"]
KEYWORDS = ["select", "order", "group", "from", "table", "end", "null", "values", "default"]
INTERNAL = "row file rows key value clause count change changed source target id at_row at_file"
INTERNAL += " given checked paired version key0 value0 l r"
NAME_FAMILIES = [
    ["id", "v", "n", "Amount", "day", "name"],
    FUNCTIONS,
    ["user", "current_role", "current_date"],
    KEYWORDS,
    TABLES + ALIASES,
    ["état", "Größe", "名前", "Ключ", "ñ"],
    [f"__silt_{name}" for name in INTERNAL.split()],
    ["rowid", "filename", "file_row_number", "file_index", "col1", "col2", "count", "a.b", "it's"],
]
FIELD_NAMES = ["a", "b", "c", "d", "user", "order", "état", "t", "key", "element"]

NUMBERS = {
    "SMALLINT": [0, 1, 2, 3, -4],
    "INT": [0, 1, 2, 3, 4, 5, -1, 70000],
    "BIGINT": [0, 1, 2, 3, 4, 5, 6, 7, 5000000000],
    "DOUBLE": [0.5, 2, 19.99, -3.75],
    "DECIMAL(4,2)": [1.5, 3, 19.99, -0.25],
    "DECIMAL(12,3)": [2, 19.995, 1.125, 4],
}
VALUES = NUMBERS | {
    "STRING": ["ann", "bob", "ann", "Émile", "3", ""],
    "BOOLEAN": [True, False],
    "DATE": ["2025-03-04", "2025-03-05", "1999-12-31"],
    "VOID": [None],
}
SCALARS = ["STRING"] * 5 + ["INT"] * 3 + [*NUMBERS, "BOOLEAN", "DATE"]
PARTITION_TYPES = ["STRING", "INT", "BOOLEAN", "DATE"]
KEYS = range(8)
EVOLUTION = "spark.databricks.delta.schema.autoMerge.enabled"
OVERWRITE_MODE = "spark.sql.sources.partitionOverwriteMode"


@dataclass
class Statement:
    sql: str
    settings: dict = field(default_factory=dict)
    # Whether a struct's fields may be missing or out of order, so that it matters how they match.
    reshapes: bool = False
    # Whether the source has a column of untyped NULLs that the table lacks.
    offers_void: bool = False


@dataclass
class Relation:
    name: str
    columns: dict


def is_number(kind):
    return isinstance(kind, str) and (kind in NUMBERS or kind.startswith("DECIMAL"))


def paths(columns, above=()):
    """Each column and struct field, with its type."""
    for name, kind in columns.items():
        yield (*above, name), kind
        if isinstance(kind, dict):
            yield from paths(kind, (*above, name))


def has(columns, name):
    return name.lower() in map(str.lower, columns)


class Author:
    """Invents one table and its statements. The first column is the key that MERGE mostly uses."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.table = self.pick(TABLES)
        self.widens = self.chance(0.4)
        self.columns = {self.new_name({}): self.pick(["INT", "INT", "BIGINT"])}
        for depth in [0, 0, *self.random.choices([0, 1, 2], k=self.pick([0, 1, 2, 2]))]:
            self.columns[self.new_name(self.columns)] = self.new_type(depth)
        fit = [name for name, kind in list(self.columns.items())[1:] if kind in PARTITION_TYPES]
        self.partitions = fit[: self.pick([0, 1, 1, 2])]
        self.evolves = self.reshapes = self.offers_void = False

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, items, most):
        items = list(items)
        return self.random.sample(items, self.random.randint(1, min(most, len(items))))

    # Names, types and values.

    def new_name(self, taken, family=None):
        while True:
            name = self.pick(family or self.pick([*NAME_FAMILIES, [self.table]]))
            if not has(taken, name):
                return name

    def new_type(self, depth):
        if depth == 0:
            return self.pick(SCALARS)
        fields = {}
        for inner in [0, depth - 1, 0][: self.pick([2, 2, 3])]:
            fields[self.new_name(fields, FIELD_NAMES)] = self.new_type(inner)
        return self.pick(
            [fields, fields, fields, ["ARRAY", fields], ["MAP", fields], ["ARRAY", "INT"]]
        )

    def added_type(self):
        return self.pick(["VOID", self.new_type(1), *(self.new_type(0) for _ in range(6))])

    def recased(self, name):
        # Java and DuckDB need not agree on a letter whose capital is two letters.
        return name.swapcase() if "ß" not in name and self.chance(0.08) else name

    def spelled(self, name):
        name = self.recased(name)
        bare = name.isascii() and name.isidentifier() and name.lower() not in KEYWORDS
        return name if bare and self.chance(0.8) else backticked(name)

    def varied(self, kind):
        """A type that a source might have for a column of this one."""
        if self.chance(0.03):
            return "VOID"
        match kind:
            case dict():
                fields = [(self.recased(name), self.varied(inner)) for name, inner in kind.items()]
                if len(fields) > 1 and self.chance(0.25 if self.evolves else 0.06):
                    fields.remove(self.pick(fields))
                if len(kind) < 5 and self.chance(0.25 if self.evolves else 0.04):
                    fields.append((self.new_name(kind, FIELD_NAMES), self.added_type()))
                if self.chance(0.2):
                    self.random.shuffle(fields)
                leading = [name.lower() for name, _ in fields[: len(kind)]]
                self.reshapes |= leading != [name.lower() for name in kind]
                return dict(fields)
            case [container, inner]:
                return [container, self.varied(inner)]
        if is_number(kind) and self.chance(0.25):
            return self.pick(list(NUMBERS))
        return self.pick(["STRING", "INT"]) if self.chance(0.015) else kind

    def value(self, kind, nulls=0.15):
        if self.chance(nulls):
            return None
        match kind:
            case dict():
                return {name: self.value(inner) for name, inner in kind.items()}
            case ["ARRAY", element]:
                return [self.value(element) for _ in range(self.pick([0, 1, 1, 2]))]
            case ["MAP", item]:
                return {key: self.value(item) for key in "kj"[: self.pick([0, 1, 1, 2])]}
        return self.pick(VALUES.get(kind, NUMBERS["DECIMAL(4,2)"]))

    # Expressions. A scope is a list of relations.

    def reference(self, scope, relation, path):
        ambiguous = sum(has(other.columns, path[0]) for other in scope) > 1
        qualified = relation.name and self.chance(0.98 if ambiguous else 0.35)
        return ".".join([relation.name] * bool(qualified) + [self.spelled(n) for n in path])

    def operand(self, scope, fits):
        """A column or field whose type fits, and that type; or None."""
        found = [(r, path, kind) for r in scope for path, kind in paths(r.columns) if fits(kind)]
        if not found:
            return None
        relation, path, kind = self.pick(found)
        return self.reference(scope, relation, path), kind

    def comparison(self, scope, plain):
        found = self.operand(scope, lambda kind: isinstance(kind, str) and kind != "VOID")
        if not found or self.chance(0.1):
            column, _ = self.operand(scope, lambda kind: True)
            return f"{column} IS {self.pick(['', 'NOT '])}NULL"
        column, kind = found
        one, other = (literal(self.value(kind, nulls=0 if plain else 0.03), kind) for _ in range(2))
        if self.chance(0.15):
            return f"{column} {self.pick(['IN', 'NOT IN'])} ({one}, {other})"
        if not plain and self.chance(0.12):
            one, _ = self.operand(scope, lambda candidate: candidate == kind)
        return f"{column} {self.pick(['=', '=', '<>', '<>', '<', '>=', '<=>'])} {one}"

    def condition(self, scope, plain=False):
        """A plain one compares only with values, which is all that Spark's REPLACE WHERE takes."""
        first = self.comparison(scope, plain)
        if self.chance(0.65):
            return first
        both = f"{first} {self.pick(['AND', 'OR'])} {self.comparison(scope, plain)}"
        return f"{self.pick(['', '', 'NOT '])}({both})"

    def expression(self, scope, kind):
        def fits(other):
            if isinstance(kind, dict):
                return isinstance(other, dict) and any(has(kind, name) for name in other)
            return other == kind or (is_number(other) and is_number(kind))

        found = self.operand(scope, fits)
        if not found or self.chance(0.4):
            given = self.varied(kind)
            return literal(self.value(given), given)
        column, given = found
        self.reshapes |= isinstance(kind, dict) and given != kind
        if given in ("INT", "BIGINT") and self.chance(0.4):
            return f"{column} + 1"
        if given == "STRING" and self.chance(0.4):
            return self.pick([f"concat({column}, 'x')", f"coalesce({column}, 'none')"])
        return column

    def assignments(self, scope, target, source=None):
        chosen = {}
        for path, kind in self.some(paths(target.columns), 3):
            overlaps = any(path[: len(other)] == other[: len(path)] for other in chosen)
            if not overlaps or self.chance(0.1):
                chosen[path] = self.expression(scope, kind)
        for name in self.new_columns(source):
            chosen[name,] = self.reference(scope, source, [name])
        return ", ".join(
            f"{self.reference([target], target, path)} = {value}" for path, value in chosen.items()
        )

    def new_columns(self, source):
        """Those of a MERGE's source that a clause is to name."""
        if not source or not self.chance(0.5 if self.evolves else 0.03):
            return []
        new = [name for name in source.columns if not has(self.columns, name)]
        return new[-1:] if len(self.columns) < 8 else []

    # Sources.

    def source_columns(self, by_name, complete=False):
        """The table's columns as a source might have them, the key first."""
        columns = {}
        for name, kind in self.columns.items():
            if not (by_name and columns and not complete and self.chance(0.25)):
                columns[self.recased(name)] = self.varied(kind)
        if len(self.columns) < 8 and self.chance(0.4 if self.evolves else 0.04):
            added = self.added_type()
            columns[self.new_name(self.columns)] = added
            self.offers_void = added == "VOID"
        return columns

    def rows(self, columns, most=4):
        keys = self.some(KEYS, most)
        if self.chance(0.08):
            keys.append(self.pick([keys[0], None]))
        nulls = {name: 1 if self.chance(0.05) else 0.15 for name in columns}
        rows = [{name: self.value(columns[name], nulls[name]) for name in columns} for _ in keys]
        first, kind = next(iter(columns.items()))
        if is_number(kind):
            rows = [row | {first: key} for row, key in zip(rows, keys, strict=True)]
        return rows

    def shuffled(self, columns):
        return dict(self.random.sample(list(columns.items()), len(columns)))

    def values(self, rows, columns):
        return "VALUES " + ", ".join(row_sql(row, columns) for row in rows)

    def select(self, rows, columns):
        shown = "*"
        if self.chance(0.02):
            name, kind = self.pick(list(columns.items()))
            shown += f", {literal(self.value(kind), kind)} AS {self.spelled(name)}"
        names = ", ".join(map(backticked, columns))
        return f"SELECT {shown} FROM {self.values(rows, columns)} AS given({names})"

    # Statements.

    def target(self):
        alias = self.pick(ALIASES) if self.chance(0.5) else None
        written = f"{self.table} {self.pick(['', 'AS '])}{alias}" if alias else self.table
        return written, Relation(alias or self.table, self.columns)

    def fill(self):
        rows = self.rows(self.columns) + self.rows(self.columns)
        return f"INSERT INTO {self.table} {self.values(rows, self.columns)}"

    def inserted(self, fixed=None):
        """What follows the table in an INSERT. The column `fixed` has its value already."""
        form = self.pick(["values", "select", "list", "by name", "by name"])
        columns = self.source_columns(by_name=form in ("list", "by name"))
        columns = {name: kind for name, kind in columns.items() if not has([fixed or ""], name)}
        rows = self.rows(columns)
        if form == "values":
            return self.values(rows, columns)
        if form == "select":
            return self.select(rows, columns)
        columns = self.shuffled(columns)
        if form == "by name":
            return f"BY NAME {self.select(rows, columns)}"
        query = self.pick([self.values, self.select])(rows, columns)
        return f"({', '.join(map(self.spelled, columns))}) {query}"

    def insert(self):
        if self.chance(0.85):
            return f"INSERT INTO {self.table} {self.inserted()}"
        written, own = self.target()
        shown = ", ".join(self.expression([own], kind) for kind in self.columns.values())
        query = f"SELECT {shown} FROM {written} WHERE {self.condition([own])}"
        return f"INSERT INTO {self.table} {query}"

    def overwrite(self):
        if not self.partitions or self.chance(0.6):
            return f"INSERT OVERWRITE {self.table} {self.inserted()}"
        name = self.pick(self.partitions)
        kind = self.columns[name]
        value = self.value(kind, nulls=0)
        value = "ann" if value == "" else value
        given = literal(value, kind) if kind in PARTITION_TYPES else int(value)
        partition = f"PARTITION ({self.spelled(name)} = {given})"
        return f"INSERT OVERWRITE {self.table} {partition} {self.inserted(fixed=name)}"

    def replace_where(self):
        columns = self.source_columns(by_name=False) if self.chance(0.4) else self.columns
        # The condition also filters the source, so it may name only what has one type in both.
        alike = {name: kind for name, kind in self.columns.items() if columns.get(name) == kind}
        condition = self.condition([Relation("", alike or self.columns)], plain=True)
        query = self.select(self.rows(columns, most=6), columns)
        if alike and self.chance(0.88):
            query += f" WHERE {condition}"
        return f"INSERT INTO {self.table} REPLACE WHERE {condition} {query}"

    def where(self, target, probability):
        return f" WHERE {self.condition([target])}" if self.chance(probability) else ""

    def update(self):
        written, target = self.target()
        return f"UPDATE {written} SET {self.assignments([target], target)}{self.where(target, 0.8)}"

    def delete(self):
        written, target = self.target()
        return f"DELETE FROM {written}{self.where(target, 0.97)}"

    def merge(self):
        written, target = self.target()
        stars = self.chance(0.55)
        columns = self.source_columns(by_name=True, complete=stars and not self.evolves)
        if not stars and self.chance(0.6):
            # Names of its own, which need no qualifier.
            kinds, columns = columns.values(), {}
            for kind in kinds:
                columns[self.new_name(self.columns | columns)] = kind
        source = Relation(self.new_name([target.name], ALIASES), columns)
        both = [target, source]
        keys = [self.reference(both, side, list(side.columns)[:1]) for side in both]
        self.random.shuffle(keys)
        on = self.pick([" = ", " = ", " = ", " <=> "]).join(keys)
        if self.chance(0.3):
            on += f" AND {self.condition(both)}"

        def matched():
            if self.chance(0.25):
                return "DELETE"
            return "UPDATE SET " + ("*" if stars else self.assignments(both, target, source))

        def not_matched():
            if stars and self.chance(0.9):
                return "INSERT *"
            names = self.some(self.columns, len(self.columns))
            given = {name: self.expression([source], self.columns[name]) for name in names}
            for name in self.new_columns(source):
                given[name] = self.reference([source], source, [name])
            listed = ", ".join(map(self.spelled, given))
            return f"INSERT ({listed}) VALUES ({', '.join(given.values())})"

        def by_source():
            return self.pick(["DELETE", f"UPDATE SET {self.assignments([target], target)}"])

        clauses = []
        while not clauses:
            for when, scope, action, counts in [
                ("MATCHED", both, matched, [0, 1, 1, 1, 2]),
                ("NOT MATCHED", [source], not_matched, [0, 0, 1, 1, 1, 2]),
                ("NOT MATCHED BY SOURCE", [target], by_source, [0, 0, 0, 0, 0, 1, 1, 2]),
            ]:
                for following in reversed(range(self.pick(counts))):
                    test = f" AND {self.condition(scope)}" if following or self.chance(0.3) else ""
                    clauses.append(f"WHEN {when}{test} THEN {action()}")
        query = self.select(self.rows(columns, most=6), self.shuffled(columns))
        return f"MERGE INTO {written} USING ({query}) {source.name} ON {on} {' '.join(clauses)}"

    def next(self, columns, row_count):
        """A statement for the table as it now is."""
        self.columns, self.reshapes, self.offers_void = columns, False, False
        if row_count < 2:
            return Statement(self.fill())
        weights = {
            self.insert: 4 if row_count < 12 else 1,
            self.overwrite: 1.5 if row_count < 12 else 4,
            self.replace_where: 2,
            self.update: 3.5,
            self.delete: 2,
            self.merge: 7,
        }
        [kind] = self.random.choices(list(weights), list(weights.values()))
        self.evolves = kind not in (self.update, self.delete) and self.chance(0.45)
        settings = {EVOLUTION: "true"} if self.evolves else {}
        if kind == self.overwrite and self.partitions and self.chance(0.5):
            settings[OVERWRITE_MODE] = "dynamic"
        sql = kind()
        return Statement(sql, settings, self.reshapes, self.offers_void)


def create_sql(table, columns, partitions, location, properties):
    listed = ", ".join(f"{backticked(name)} {type_sql(kind)}" for name, kind in columns.items())
    sql = f"CREATE TABLE {table} ({listed}) USING DELTA"
    if partitions:
        sql += f" PARTITIONED BY ({', '.join(map(backticked, partitions))})"
    pairs = ", ".join(f"'delta.{key}' = '{value}'" for key, value in properties.items())
    return f"{sql} LOCATION '{location}' TBLPROPERTIES ({pairs})"
