"""A table as a list of dictionaries, and random statements with what each does to that list."""

import itertools
from collections import Counter
from dataclasses import dataclass, field, replace

from conversation import printed

from model.columns import VALUES, WIDENINGS, Field, Inventor, dotted, value_at, with_value
from model.conditions import random_condition, rank

ID = Field("id", "id", "BIGINT")
# An identity column, whose values are silt's to choose.
SERIAL = Field("serial", "serial", "BIGINT")
MOMENT = Field("moment", "moment", "TIMESTAMP")
DAY = Field("day", "day", "DATE")
DECLARATIONS = {
    "id": "NOT NULL",
    "serial": "GENERATED ALWAYS AS IDENTITY (START WITH 7 INCREMENT BY -2)",
    "day": "GENERATED ALWAYS AS (CAST(moment AS DATE))",
}
FEATURES = {
    "delta.enableDeletionVectors": "true",
    "delta.enableChangeDataFeed": "true",
    "delta.enableRowTracking": "true",
    "delta.enableTypeWidening": "true",
    "delta.enableInCommitTimestamps": "true",
    "delta.columnMapping.mode": "name",
    "delta.checkpointPolicy": "v2",
    "delta.checkpoint.writeStatsAsStruct": "true",
}
ALL_NESTING = ("STRUCT", "ARRAY", "MAP")


@dataclass(frozen=True)
class State:
    schema: Field
    features: frozenset
    rows: tuple = ()

    def has(self, word):
        return any(word in feature for feature in self.features)

    def records(self, rows, **more):
        shown = (self.schema.shown(self.schema.read(row)) | more for row in rows)
        return Counter(map(printed, shown))


@dataclass
class Step:
    sql: str
    after: State
    # Rows by their _change_type; None where the feed depends on how rows lie in files.
    changes: dict | None = field(default_factory=dict)
    refusal: str | None = None


class Table:
    """Each row has an id of its own, which is never changed or used again."""

    def __init__(self, random):
        self.random = random
        self.invent = Inventor(random)
        self.last_id = 0
        self.versions = {}
        self.state = None
        self.partitions = []
        self.is_clustered = False
        self.indexed_columns = random.choice([2, 1000, 1000])

    def create(self):
        random = self.random
        columns = [self.invent.field() for _ in range(random.randint(2, 5))]
        candidates = [c for c in columns if c.is_ordered and c.kind != "BINARY"]
        columns += [ID] + [SERIAL] * self.chance(0.3)
        if self.chance(0.4):
            columns += [MOMENT, DAY]
            candidates += [DAY, DAY]
        random.shuffle(columns)
        layout = ""
        if candidates and self.chance(0.6):
            chosen = dict.fromkeys(random.choices(candidates, k=random.randint(1, 2)))
            self.partitions = [column.key for column in chosen]
            layout = f"PARTITIONED BY ({', '.join(column.name for column in chosen)})"
        elif self.chance(0.3):
            self.is_clustered, layout = True, "CLUSTER BY (id)"
        features = {key: value for key, value in FEATURES.items() if self.chance(0.5)}
        if "delta.columnMapping.mode" in features:
            features["delta.columnMapping.mode"] = random.choice(["name", "id"])
        settings = features | {
            "delta.checkpointInterval": random.choice([2, 3, 10]),
            "delta.dataSkippingNumIndexedCols": self.indexed_columns,
            "delta.checkpoint.writeStatsAsJson": random.choice(["true", "false"]),
        }
        declared = (f"{c.name} {c.type} {DECLARATIONS.get(c.key, '')}" for c in columns)
        return Step(
            f"CREATE TABLE t ({', '.join(declared)}, CONSTRAINT positive CHECK (id > 0)) {layout} "
            f"TBLPROPERTIES ({', '.join(f'{k!r} = {str(v)!r}' for k, v in settings.items())})",
            State(Field("row", "row", "STRUCT", tuple(columns)), frozenset(features)),
        )

    def next_step(self):
        statements = {
            self.insert: 5 if len(self.state.rows) > 10 else 20,
            self.overwrite: 1,
            self.replace_where: 2,
            self.update: 5,
            self.delete: 4,
            self.merge: 5,
            self.add_column: 3,
            self.rename_column: 2,
            self.drop_column: 1,
            self.widen: 4,
            self.turn_on: 2,
            self.reorganise: 3,
            self.restore: 2,
            self.break_a_rule: 0.3,
        }
        while True:
            [statement] = self.random.choices(list(statements), statements.values())
            if step := statement():
                return step

    def transaction(self):
        """Its statements, and one step with their net effect. The state stays as it is."""
        kinds = [self.insert, self.update, self.delete, self.merge] * 3
        kinds += [self.overwrite, self.replace_where, self.add_column, self.rename_column]
        kinds += [self.drop_column, self.widen, self.turn_on]
        before, steps, count = self.state, [], self.random.randint(2, 5)
        while len(steps) < count:
            if step := self.random.choice(kinds)():
                steps.append(step)
                self.state = step.after
        after, self.state = self.state, before
        old, new = ({row["id"]: row for row in state.rows} for state in (before, after))
        updated = [key for key in old if key in new and new[key]["version"] is None]
        changes = {
            "delete": [row for key, row in old.items() if key not in new],
            "update_preimage": [old[key] for key in updated],
            "update_postimage": [new[key] for key in updated],
            "insert": [row for key, row in new.items() if key not in old],
        }
        return steps, Step("COMMIT", after, changes)

    def chance(self, share):
        return self.random.random() < share

    def condition(self, alias="", state=None):
        paths = [path for path in (state or self.state).schema.paths() if path[0] != SERIAL]
        return random_condition(self.random, paths, range(self.last_id + 2), alias)

    def given_columns(self, schema=None):
        return [c for c in (schema or self.state.schema).parts if c not in (SERIAL, DAY)]

    def free_paths(self, through=ALL_NESTING):
        """The fields that no rule names."""
        return [p for p in self.state.schema.paths(through) if isinstance(p[0].key, int)]

    def stored(self, row):
        """What the table makes of a row that is written now."""
        emptied = {key: None for key in self.partitions if row.get(key) == ""}
        moment = row.get("moment")
        return row | emptied | {"day": moment and moment.date(), "version": None}

    def new_rows(self, columns, count):
        first, self.last_id = self.last_id + 1, self.last_id + count
        return [
            {column.key: self.invent.value(column) for column in columns} | {"id": number}
            for number in range(first, first + count)
        ]

    def with_defaults(self, row):
        return self.stored({c.key: c.default for c in self.state.schema.parts} | row)

    def changed(self, sql, deleted=(), updated=(), inserted=(), schema=None):
        """`updated` are the new forms of rows."""
        gone, new = {row["id"] for row in deleted}, {row["id"]: row for row in updated}
        old = self.state.rows
        rows = [new.get(row["id"], row) for row in old if row["id"] not in gone] + list(inserted)
        changes = {
            "delete": deleted,
            "update_preimage": [row for row in old if row["id"] in new],
            "update_postimage": updated,
            "insert": inserted,
        }
        schema = schema or self.state.schema
        rows = tuple(row | schema.read(row) for row in rows)
        return Step(sql, replace(self.state, schema=schema, rows=rows), changes)

    @staticmethod
    def values(columns, rows, typed=False):
        def cell(column, row):
            return (column.typed_literal if typed else column.literal)(row[column.key])

        return "VALUES " + ", ".join(f"({', '.join(cell(c, r) for c in columns)})" for r in rows)

    def source(self, columns, rows):
        return f"({self.values(columns, rows, True)}) AS s({', '.join(c.name for c in columns)})"

    def insert(self, verb="INTO"):
        columns = [c for c in self.given_columns() if c == ID or self.chance(0.85)]
        self.random.shuffle(columns)
        rows = self.new_rows(columns, self.random.choice([1, 2, 3, 8]))
        if self.chance(0.7):
            given = f"({', '.join(column.name for column in columns)}) {self.values(columns, rows)}"
        else:
            given = f"BY NAME SELECT * FROM {self.source(columns, rows)}"
        inserted = [self.with_defaults(row) for row in rows]
        return self.changed(f"INSERT {verb} t {given}", inserted=inserted)

    def overwrite(self):
        def partition(row):
            return [rank(row.get(key)) for key in self.partitions]

        step, mode = self.insert("OVERWRITE"), self.random.choice(["static", "dynamic", "dynamic"])
        inserted = step.changes["insert"]
        written = [partition(row) for row in inserted]
        deleted = [row for row in self.state.rows if mode == "static" or partition(row) in written]
        sql = f"SET partition_overwrite_mode = {mode}; {step.sql}"
        return self.changed(sql, deleted, inserted=inserted)

    def replace_where(self):
        condition, columns = self.condition(), self.given_columns()
        rows = [
            row
            for row in self.new_rows(columns, 6)
            if all(row.get(key) != "" for key in self.partitions)
            and condition.holds(self.stored(row))
        ]
        if not rows:
            return None
        return self.changed(
            "SET partition_overwrite_mode = static; "
            f"INSERT INTO t BY NAME REPLACE WHERE {condition.sql} "
            f"SELECT * FROM {self.source(columns, rows)}",
            deleted=list(filter(condition.holds, self.state.rows)),
            inserted=[self.stored(row) for row in rows],
        )

    def assignments(self, alias=""):
        """The text after SET, and the function from a row to its new form."""
        paths = [path for path in self.state.schema.paths() if path[0] not in (ID, SERIAL, DAY)]
        texts, sources = [], {}
        for path in self.random.sample(paths, min(len(paths), self.random.randint(1, 3))):
            if any(path[: len(other)] == other[: len(path)] for other in sources):
                continue
            twin = self.random.choice([p for p in paths if p[-1].type == path[-1].type])
            if path[-1].is_ordered and self.chance(0.3):
                text, sources[path] = alias + dotted(twin), lambda row, p=twin: value_at(row, p)
            elif len(path) == 1 and self.chance(0.1):
                text, sources[path] = "DEFAULT", lambda _, value=path[0].default: value
            else:
                value = self.invent.value(path[-1])
                text, sources[path] = path[-1].literal(value), lambda _, value=value: value
            texts.append(f"{dotted(path)} = {text}")

        def apply(row):
            new = row
            for path, source in sources.items():
                new = with_value(new, path, source(row))
            return self.stored(new)

        return ", ".join(texts), apply

    def update(self):
        condition, (text, apply) = self.condition(), self.assignments()
        updated = [apply(row) for row in self.state.rows if condition.holds(row)]
        return self.changed(f"UPDATE t SET {text} WHERE {condition.sql}", updated=updated)

    def delete(self):
        condition = self.condition()
        deleted = list(filter(condition.holds, self.state.rows))
        return self.changed(f"DELETE FROM t WHERE {condition.sql}", deleted)

    def merge(self):
        schema, old = self.state.schema, {row["id"]: row for row in self.state.rows}
        evolves = self.chance(0.2)
        if evolves:
            schema = replace(schema, parts=(*schema.parts, self.invent.field()))
        columns = self.given_columns(schema)
        source = self.new_rows(columns, self.random.randint(1, 6))
        for row, key in zip(source[1:], self.random.sample(list(old), len(old)), strict=False):
            row["id"] = key
        given = {row["id"]: row for row in source}

        # For rows with a match and without one: pairs of a condition and what makes the new row.
        clauses, texts = {True: [], False: []}, []
        for matched, when in (True, "MATCHED"), (False, "NOT MATCHED BY SOURCE"):
            for _ in range(self.random.choice([0, 1, 2] if matched else [0, 0, 1])):
                condition, (text, apply) = self.condition("t."), self.assignments("t.")
                action = "DELETE" if self.chance(0.4) else f"UPDATE SET {text}"
                texts.append(f"WHEN {when} AND ({condition.sql}) THEN {action}")
                clauses[matched].append((condition.holds, None if action == "DELETE" else apply))
            if matched and self.chance(0.6):
                texts.append("WHEN MATCHED THEN UPDATE SET *")
                clauses[True].append((bool, lambda row: self.stored(row | given[row["id"]])))
            if matched:
                texts.append("WHEN NOT MATCHED THEN INSERT *")

        deleted, updated = [], []
        for key, row in old.items():
            taken = (apply for holds, apply in clauses[key in given] if holds(row))
            for apply in itertools.islice(taken, 1):
                (updated if apply else deleted).append(apply(row) if apply else row)
        return self.changed(
            f"MERGE {'WITH SCHEMA EVOLUTION ' * evolves}INTO t "
            f"USING {self.source(columns, source)} "
            f"ON t.id {self.random.choice(['=', '<=>'])} s.id {' '.join(texts)}",
            deleted,
            updated,
            [self.stored(row) for row in source if row["id"] not in old],
            schema,
        )

    def altered(self, sql, path, change, updated=()):
        schema = self.state.schema.edited(path, change)
        return self.changed(f"ALTER TABLE t {sql}", updated=updated, schema=schema)

    def add_column(self):
        structs = [path for path in self.free_paths() if path[-1].kind == "STRUCT"]
        parent = self.random.choice(structs) if structs and self.chance(0.5) else ()
        new, first = self.invent.field(1), self.chance(0.3)
        sql, updated = f"ADD COLUMN {dotted((*parent, new))} {new.type}", []
        if not parent and new.is_ordered and self.chance(0.5):
            new = replace(new, default=self.random.choice(VALUES[new.kind]))
            sql += f" DEFAULT {new.literal(new.default)}"
            updated = [self.stored(row | {new.key: new.default}) for row in self.state.rows]

        def change(struct):
            return replace(struct, parts=(new, *struct.parts) if first else (*struct.parts, new))

        return self.altered(sql + " FIRST" * first, parent, change, updated)

    def named_path(self):
        """A field that has a name of its own, if column mapping allows changing it."""
        paths = [path for path in self.free_paths() if path[-1].name not in ("element", "value")]
        return self.random.choice(paths) if self.state.has("columnMapping") else None

    def rename_column(self):
        if not (path := self.named_path()):
            return None
        name = self.invent.name()
        sql = f"RENAME COLUMN {dotted(path)} TO {name}"
        return self.altered(sql, path, lambda field: replace(field, name=name))

    def drop_column(self):
        if not (path := self.named_path()) or path[0].key in self.partitions:
            return None
        if sum(other[:-1] == path[:-1] for other in self.free_paths()) < 2:
            return None
        return self.altered(f"DROP COLUMN {dotted(path)}", path, lambda _: None)

    def widen(self):
        paths = [path for path in self.free_paths() if path[-1].kind in WIDENINGS]
        paths = [path for path in paths if path[0].key not in self.partitions]
        if not paths or not self.state.has("TypeWidening"):
            return None
        path = self.random.choice(paths)
        kind = self.random.choice(WIDENINGS[path[-1].kind])
        wide = replace(path[-1], kind=kind)
        wide = replace(wide, default=wide.read(wide.default))
        return self.altered(f"ALTER COLUMN {dotted(path)} TYPE {kind}", path, lambda _: wide)

    def turn_on(self):
        if not (missing := [key for key in FEATURES if key not in self.state.features]):
            return None
        key = self.random.choice(missing)
        return Step(
            f"ALTER TABLE t SET TBLPROPERTIES ('{key}' = '{FEATURES[key]}')",
            replace(self.state, features=self.state.features | {key}),
        )

    def reorganise(self):
        statements = ["OPTIMIZE t", "REORG TABLE t APPLY (PURGE)"]
        if self.is_clustered:
            statements.append("OPTIMIZE t FULL")
        elif self.indexed_columns > 32:
            statements.append("OPTIMIZE t ZORDER BY (id)")
        return Step(self.random.choice(statements), self.state)

    def restore(self):
        version = self.random.choice(list(self.versions))
        return Step(f"RESTORE TABLE t TO VERSION AS OF {version}", self.versions[version], None)

    def break_a_rule(self):
        value, rule = self.random.choice([("0", "positive"), ("NULL", "NULL")])
        sql = f"INSERT INTO t (id) VALUES ({self.last_id + 1}), ({value})"
        return Step(sql, self.state, refusal=rule)
