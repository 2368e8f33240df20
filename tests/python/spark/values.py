"""Types and values as SQL that both engines take.

A type is its SQL name, a dict of a struct's fields, ["ARRAY", element] or ["MAP", value].
A map's keys are strings.
"""

import json
from decimal import Decimal

from support import backticked, quote

SQL_NAMES = {"byte": "TINYINT", "short": "SMALLINT", "integer": "INT", "long": "BIGINT"}
SUFFIXES = {"SMALLINT": "S", "INT": "", "BIGINT": "L", "DOUBLE": "D"}


def type_sql(kind):
    match kind:
        case dict():
            fields = (f"{backticked(name)}: {type_sql(field)}" for name, field in kind.items())
            return f"STRUCT<{', '.join(fields)}>"
        case ["ARRAY", element]:
            return f"ARRAY<{type_sql(element)}>"
        case ["MAP", item]:
            return f"MAP<STRING, {type_sql(item)}>"
    return kind


def literal(value, kind):
    """Has exactly that type, and is the same text for equal values."""
    if value is None:
        return "NULL" if "VOID" in type_sql(kind) else f"CAST(NULL AS {type_sql(kind)})"
    match kind:
        case dict():
            fields = (f"{quote(n)}, {literal(value.get(n), field)}" for n, field in kind.items())
            return f"named_struct({', '.join(fields)})"
        case [container, _] if not value:
            empty = f"{container.lower()}()"
            return empty if "VOID" in type_sql(kind) else f"CAST({empty} AS {type_sql(kind)})"
        case ["ARRAY", element]:
            return f"array({', '.join(literal(item, element) for item in value)})"
        case ["MAP", item]:
            entries = (f"{quote(key)}, {literal(v, item)}" for key, v in dict(value).items())
            return f"map({', '.join(entries)})"
        case "STRING":
            return quote(value)
        case "BOOLEAN":
            return str(value).lower()
        case "DATE":
            return f"DATE '{value}'"
    number = f"{Decimal(str(value)).normalize():f}"
    return number + SUFFIXES[kind] if kind in SUFFIXES else f"CAST({number} AS {kind})"


def row_sql(row, columns):
    return f"({', '.join(literal(row.get(name), kind) for name, kind in columns.items())})"


def cells(row):
    """Splits what row_sql gives. No generated text holds a bracket or a comma."""
    found, depth = [""], 0
    for character in row[1:-1]:
        depth += {"(": 1, ")": -1}.get(character, 0)
        if character == "," and depth == 0:
            found.append("")
        else:
            found[-1] += character
    return [cell.strip() for cell in found]


def logged_type(kind):
    """Leaves out VOID fields, which hold nothing and which Spark does not show."""
    match kind:
        case {"type": "struct", "fields": fields}:
            return {f["name"]: logged_type(f["type"]) for f in fields if f["type"] != "void"}
        case {"type": "array", "elementType": element}:
            return ["ARRAY", logged_type(element)]
        case {"type": "map", "valueType": item}:
            return ["MAP", logged_type(item)]
    return SQL_NAMES.get(kind, kind.upper())


def replay_log(location):
    """A local table's columns, and its live files' `add` actions."""
    files = {}
    for commit in sorted(location.glob("_delta_log/" + "?" * 20 + ".json")):
        for line in commit.read_text().splitlines():
            match json.loads(line):
                case {"metaData": {"schemaString": schema}}:
                    columns = logged_type(json.loads(schema))
                case {"add": file}:
                    files[file["path"]] = file
                case {"remove": file}:
                    files.pop(file["path"], None)
    return columns, list(files.values())
