"""The differences from Spark that docs/statements.md lists. Each excuses as little as it can."""

import re
from collections import Counter
from itertools import takewhile

from spark.random_statements import EVOLUTION
from spark.values import cells, type_sql

NULL_STAYS = "a NULL struct stays NULL"
FIELDS_BY_NAME = "fields match by name"
WIDENS_FURTHER = "widens where Spark rounds or fails"
ADDS_MORE = "evolves where Spark refuses"
TAKES_VOID = "takes an untyped NULL where Spark refuses"
NULL_PARTITION = "a partition column that is left out is NULL"
SPARKS_FAULT = "a fault of Spark's"
ANY_CONDITION = "REPLACE WHERE takes any condition"
HARMLESS_MATCHES = "repeated matches that no clause acts on"

NUMBER = r"\b(SMALLINT|INT|BIGINT|DOUBLE|DECIMAL\(\d+,\d+\))"


def without_null_structs(cell):
    """Makes NULL of each struct that holds only NULLs."""
    cell = re.sub(r"CAST\(NULL AS (?:[^()]|\([\d,]+\))*\)", "NULL", cell)
    count = 1
    while count:
        cell, count = re.subn(r"named_struct\((?:'[^']*', NULL(?:, )?)+\)", "NULL", cell)
    return cell


def struct_count(state, names):
    return sum(cell.count("named_struct") for row in projected(state, names) for cell in row)


def field_count(state):
    return type_sql(state["columns"]).count("`:")


def projected(state, names, normal=str):
    rows = (dict(zip(state["columns"], cells(row), strict=True)) for row in state["rows"])
    return [tuple(normal(row[name]) for name in names) for row in rows]


def widened(ours, theirs):
    """Whether two types differ only in numbers, each of ours able to hold more than Spark's."""

    def room(number):
        if number.startswith("DECIMAL"):
            digits, scale = map(int, re.findall(r"\d+", number))
            return digits - scale, scale
        return {"SMALLINT": (5, 0), "INT": (10, 0), "BIGINT": (19, 0), "DOUBLE": (99, 99)}[number]

    ours, theirs = type_sql(ours), type_sql(theirs)
    if ours == theirs or re.sub(NUMBER, "", ours) != re.sub(NUMBER, "", theirs):
        return False
    pairs = zip(re.findall(NUMBER, ours), re.findall(NUMBER, theirs), strict=True)
    return all(a >= b for our, their in pairs for a, b in zip(room(our), room(their), strict=True))


def of_results(step, ours, widens):
    """Both took the statement. Columns that no difference touches must still agree."""
    theirs = step["state"]
    if list(ours["columns"]) != list(theirs["columns"]):
        return None
    inserts = step["sql"].startswith("INSERT")
    by_position = "STRUCT" if inserts else "MAP<STRING, STRUCT"
    evolves_by_position = inserts and EVOLUTION in step["settings"]
    excused = {}
    for name, kind in theirs["columns"].items():
        same_type = type_sql(ours["columns"][name]) == type_sql(kind)
        reshaped = step["reshapes"] and by_position in type_sql(kind)
        if reshaped and (same_type or evolves_by_position):
            excused[name] = FIELDS_BY_NAME
        elif widens and widened(ours["columns"][name], kind):
            excused[name] = WIDENS_FURTHER
        elif not same_type:
            return None
    names = [name for name in theirs["columns"] if name not in excused]
    our_rows, their_rows = (projected(s, names, without_null_structs) for s in (ours, theirs))
    if Counter(our_rows) != Counter(their_rows):
        return None
    if Counter(projected(ours, names)) == Counter(projected(theirs, names)):
        return min(excused.values())
    return NULL_STAYS if struct_count(ours, names) < struct_count(theirs, names) else None


def of_refusal(step, before, after, widens):
    """Only silt took the statement."""

    def says(pattern):
        return re.search(pattern, step["error"])

    mismatch = "nested fields|STRUCT_TYPE_MISMATCH|DATATYPE_MISMATCH"
    inserts, evolves = step["sql"].startswith("INSERT"), EVOLUTION in step["settings"]
    if inserts and step["reshapes"] and says(f"{mismatch}|CAST_|OUT_OF_RANGE|FAILED_TO_MERGE"):
        return FIELDS_BY_NAME
    if step["reshapes"] and says('cannot cast "STRUCT|CAST_INVALID_INPUT'):
        return FIELDS_BY_NAME
    wider = any(widened(after["columns"][name], kind) for name, kind in before["columns"].items())
    if widens and wider and says("OVERFLOW|OUT_OF_RANGE"):
        return WIDENS_FURTHER
    if evolves and says("TOO_MANY_DATA_COLUMNS"):
        return ADDS_MORE
    unknown = "UNRESOLVED_|MISSING_COLUMN|in target columns|UPDATE_SCHEMA_MISMATCH"
    # A new VOID column does not show.
    grew = evolves and (field_count(after) > field_count(before) or step["offers_void"])
    if grew and (says(unknown) or (inserts and says(mismatch))):
        return ADDS_MORE
    if void := says("Cannot add column `(.*?)` with type VOID"):
        return None if void[1] in after["columns"] else TAKES_VOID
    if says('CONTAINS_NULL_TYPE|Need a complex type .* but got "VOID"'):
        return TAKES_VOID
    if evolves and says("Cannot cast struct<.*:void"):
        return TAKES_VOID
    if inserts and says("DELTA_PARTITION_COLUMN_NOT_FOUND"):
        return NULL_PARTITION
    if says("does not support overwrite by expression"):
        return ANY_CONDITION
    if says("MULTIPLE_SOURCE_ROW") and "WHEN MATCHED" not in step["sql"]:
        return HARMLESS_MATCHES
    return None


def is_sparks_fault(story, step):
    error = step["error"] or ""
    earlier = takewhile(lambda other: other is not step, story["steps"])
    holds_void = any(
        other["offers_void"] and other["sql"].startswith("INSERT") and not other["error"]
        for other in earlier
    )
    return (
        "You hit a bug in Spark" in error
        # Spark hides a VOID column that its own INSERT added, and then demands values for it.
        or (holds_void and re.search("not enough data columns|MERGE_UNRESOLVED", error))
        or (not step["reshapes"] and "not enough nested fields" in error)
        # Spark drops the side of an OR that orders booleans, or has <=> beside one.
        or re.search(
            r"REPLACE WHERE (NOT )?\((?:(?! SELECT ).)*(<|>|>=|<=|<=>) (true|false)", step["sql"]
        )
        # Spark prints the condition and parses it again, and so reads this name as NULL.
        or re.search("(?i)REPLACE WHERE (?:(?! SELECT ).)*`null`", step["sql"])
    )


def documented_difference(story, step, before, after):
    if is_sparks_fault(story, step):
        return SPARKS_FAULT
    widens = EVOLUTION in step["settings"] and story["properties"]["enableTypeWidening"] == "true"
    if step["error"]:
        return of_refusal(step, before, after, widens)
    return of_results(step, after, widens)
