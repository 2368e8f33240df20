"""Seeded typed expressions over edge values, as literals and as the columns of one table."""

import random
import re

ZONES = ["UTC", "America/New_York", "+05:30", "Australia/Lord_Howe", "Europe/Berlin"]
ROWS = 12


def listed(text):
    return [part.strip() for part in re.split(r" ; |\n", text) if part.strip()]


def quoted(text, before=""):
    return [f"{before}'{part}'" for part in text.split("|")]


# Each is a column too.
TYPES = {
    "bool": ("BOOLEAN", listed("true ; false")),
    "byte": ("TINYINT", listed("0Y ; 1Y ; -1Y ; 127Y ; -128Y ; 7Y")),
    "short": ("SMALLINT", listed("0S ; 2S ; -3S ; 32767S ; -32768S")),
    "int": ("INT", listed("0 ; 1 ; -1 ; 2 ; 3 ; -7 ; 10 ; 25 ; 100 ; 2147483647 ; -2147483648")),
    "long": (
        "BIGINT",
        listed(
            "0L ; 1L ; -5L ; 16777217L ; 1730611800L ; 9007199254740993L ; 9223372036854775807L"
        ),
    ),
    "float": (
        "FLOAT",
        listed("0F ; 0.1F ; -2.5F ; 16777216F ; 3.4E38F ; 1E-5F ; float('NaN') ; float('-inf')"),
    ),
    "double": (
        "DOUBLE",
        listed("""0D ; -0D ; 0.1D ; 0.5D ; 2.5D ; -1.005D ; 10.004D ; 1E7D ; 1E-4D ; 123456.789D
            1.7E308D ; 1D ; double('NaN') ; double('inf')"""),
    ),
    "dec": ("DECIMAL(9,2)", listed("0.00 ; 10.00 ; 0.05 ; -2.50 ; 3.5 ; 9999999.99 ; 1234.56")),
    "wide": (
        "DECIMAL(38,18)",
        listed("""1.000000000000000001BD ; -0.000000000000000005BD ; 10.004BD
            12345678901234567890.123456789012345678BD ; 99999999999999999999BD"""),
    ),
    "str": (
        "STRING",
        quoted(
            r"| |a|A|abc|a,b,,c|ab ab  Ab|Straße|İstanbul ΟΔΟΣ|日本語|é|a😀b| pad |a\\b|a\nb"
            "|50%|a_c|1|-7| 12 |1.5|10.004|1e3|0x1F|1_000|NaN|true|no|2024-03-01|2024-3-1 7:05"
            "|2024-03-01abc"
        ),
    ),
    "bin": ("BINARY", quoted("|00|41|616263|C3A9|FF80|20412000", "X")),
    "date": (
        "DATE",
        quoted(
            "1970-01-01|1969-12-31|2024-02-29|2024-01-31|2023-12-31|2024-03-10|2024-11-03|2021-01-03"
            "|1582-10-10|0001-01-01|9999-12-31",
            "DATE ",
        ),
    ),
    "ts": (
        "TIMESTAMP",
        quoted(
            "1970-01-01 00:00:00|1969-12-31 23:59:59.999999|2024-02-29 12:34:56.789"
            "|2024-03-10 02:30:00|2024-11-03 01:30:00|2024-11-03 06:30:00Z|2024-11-02 01:30:00"
            "|2024-10-27 02:30:00|2024-04-07 01:45:00|2024-01-31 23:59:59|1900-01-01 00:00:00.5",
            "TIMESTAMP ",
        ),
    ),
    "ntz": (
        "TIMESTAMP_NTZ",
        quoted(
            "1970-01-01 00:00:00|2024-03-10 02:30:00|2024-11-03 01:30:00|1969-07-20 20:17:40.25",
            "TIMESTAMP_NTZ ",
        ),
    ),
    "ints": (
        "ARRAY<INT>",
        listed("""array(1) ; array(3, 1, 2) ; array(1, NULL) ; array(1, 2) ; array(NULL, 2, 2, NULL)
            CAST(array() AS ARRAY<INT>)"""),
    ),
    "strs": (
        "ARRAY<STRING>",
        listed("array('a') ; array('b', NULL, 'a', '') ; array('é', 'z', 'é') ; array('1', '2')"),
    ),
    "map": (
        "MAP<STRING, INT>",
        listed("map('a', 1) ; map('b', 2, 'a', NULL) ; map('é', 0, '', 3, 'abc', -1)"),
    ),
    "pair": (
        "STRUCT<a: INT, b: STRING>",
        [
            f"named_struct('a', {a}, 'b', {b})"
            for a in ("1", "2", "int(NULL)")
            for b in ("'x'", "string(NULL)")
        ],
    ),
    "json": (
        "STRING",
        quoted(
            '{"a":1,"b":"x"}|{"a":null,"b":[1,{"c":2.50}]}|{"a":"1", "b" : {"c" : [] } }|[1,2,[3]]'
            '|[{"a":1},{"a":2,"b":"é"},{}]|{"a":1e2,"b":true,"a":7}|{"A":1}|{"a":|null|"s"|12||{}'
            r'|{"a":3000000000,"b":"\\u00e9\\n"}|{\'a\':2}|{"a":[[1,2],[3]],"b":"2024-03-01"} x'
        ),
    ),
}

# Only ever literals.
CONSTANTS = {
    "small": listed("0 ; 1 ; 2 ; 3 ; -1 ; -2 ; 5 ; -6 ; int(NULL)"),
    "op": listed("= ; <> ; < ; <= ; > ; >= ; <=>"),
    "type": listed("""BOOLEAN ; TINYINT ; INT ; BIGINT ; FLOAT ; DOUBLE ; DECIMAL(5,2) ; DECIMAL(20)
        DECIMAL(38,18) ; STRING ; DATE ; TIMESTAMP ; TIMESTAMP_NTZ ; BINARY"""),
    "span": listed("""INTERVAL 1 DAY ; INTERVAL -1 MONTH ; INTERVAL 90 MINUTES ; INTERVAL 24 HOURS
        INTERVAL '1-1' YEAR TO MONTH ; INTERVAL '1 02:03:04.5' DAY TO SECOND ; INTERVAL 2 WEEKS"""),
    "unit": listed("YEAR ; QUARTER ; MONTH ; WEEK ; DAY ; HOUR ; MINUTE ; SECOND"),
    "field": listed(
        "YEAR ; YEAROFWEEK ; MON ; WEEK ; D ; DOW ; DOW_ISO ; DOY ; HOUR ; MIN ; SECOND"
    ),
    "zone": quoted("UTC|America/New_York|+05:30|-8|Asia/Kathmandu|GMT+1|PST"),
    "regex": quoted(
        r"a|[ab]+|(a)(b)?|^|$||\\d+|\\w+|\\s|.|b*|(?i)A|(?<=a)b|(a)\\1|,|\\p{Alpha}|\\bab"
    ),
    "like": quoted(r"a%|_|%b%|__c|a\\_c|50\\%|%|日_語|A%|a_b"),
    "path": quoted(
        "$|$.a|$.b|$.b[1].c|$.b.c|$[0]|$[*].a|$[*]|$.a[*]|$.a[*][*]|$.a[0][*]|a|$[2][0]"
    ),
    "schema": quoted(
        "a INT, b STRING|a BIGINT, b ARRAY<INT>|a DOUBLE, b BOOLEAN|a DECIMAL(5,1), b DATE"
        "|ARRAY<STRUCT<a: INT>>|MAP<STRING, STRING>|a ARRAY<ARRAY<INT>>|ARRAY<INT>"
        "|b STRUCT<c: STRING>"
    ),
    "format": quoted(
        "yyyy-MM-dd|yyyyMMdd|d/M/y|yy MMM dd|MMMM d, yyyy|yyyy-MM-dd HH:mm:ss|h:mm a|kk KK"
        r"|yyyy-MM-dd\'T\'HH:mm:ss.SSSXXX|yyyy-DDD|dd/MMM/yyyy:HH:mm:ss Z|HH:mm:ss.SSSSSS xx|G yyyy"
        "|yyyy-MM-dd[ HH:mm]|yyyyMMddHHmmssSSS|yyyy X|O"
    ),
    "shown": quoted("E EEEE|Q QQQ QQQQ|F|S|ZZZZ ZZZZZ|LLL|D DD"),
    "moment": quoted(
        "2024|2024-3|2024-02-30|20240301|2024-03-01T10|2024-03-01 10:11:12.1234567| 2024-03-01 "
        "|2024-11-03 01:30:00|2024-03-10 02:30:00|2024-03-01T00:30:00+05:30|2024-03-01 1:2:3 UTC"
        "|2024-03-01 10:00:00 Asia/Tokyo|2024-03-01 24:00:00|2024-03-01T|1/2/2024"
        "|24 Mar 05|12:05 AM"
    ),
    "picture": quoted(
        "999|000|9,999.99|0,000.0|S999.99|999.99S|$9,999,999.00|999.9MI|999.99PR|.99"
    ),
    "amount": quoted("1|012|-5|1,234.5|$1,234.56|12.5-|<3.5>|.5| 7 |1234|+1.25|"),
    "printf": quoted("%s|<%5s>|%-4s.|%.2s|%S|%b %%"),
    "url": quoted(
        "http://a.example/p/q?x=1&y=a%20b#top|https://u:p@host:8080|/rel?y=2|mailto:a@b.example"
        "|http://a_b/x|http://h/a b|http://[::1]:80/?x=|http://10.0.0.1/é|%zz"
        "|a+b%2B%C3%A9|file:///x|"
    ),
    "part": quoted("HOST|PATH|QUERY|REF|PROTOCOL|FILE|AUTHORITY|USERINFO|host"),
    "charset": quoted("UTF-8|US-ASCII|ISO-8859-1|UTF-16|UTF-16LE|UTF-32"),
}

GROUPS = {
    "whole": "byte short int int long",
    "num": "byte short int int long float double double dec dec wide",
    "loose": "int long double dec wide float str",
    "time": "date ts ntz moment",
    "scalar": "bool int long float double dec wide str str date ts ntz",
    "any": "bool byte int long float double dec wide str bin date ts ntz ints strs map pair",
}

# By the type that they give. In a template, f|g(...) is one of two functions.
TEMPLATES = {
    "bool": """{num} {op} {num} ; {loose} {op} {loose} ; {str} {op} {str} ; {time} {op} {time}
        {bool} {op} {str} ; {ints} {op} {ints} ; {pair} {op} {pair} ; {bin} {op} {bin}
        struct({int}, {str}) {op} struct({long}, {str}) ; {loose} IN ({loose}, {loose})
        {time} NOT IN ({time}, {time}) ; {pair} NOT IN ({pair}, {pair}) ; {str} IN ({str}, NULL)
        {loose} BETWEEN {num} AND {loose} ; {time} BETWEEN {time} AND {time} ; {any} IS NULL
        {bool} AND {bool} ; {bool} OR {bool} ; NOT {bool} ; {bool} IS NOT TRUE ; isnan({loose})
        {str} LIKE {like} ; {str} NOT ILIKE {like} ; {str} LIKE ANY ({like}, {like})
        {str} RLIKE {regex} ; contains|startswith|endswith({str}, {str}) ; luhn_check({str})
        contains|startswith|endswith({bin}, {bin}) ; is_valid_utf8({bin})
        array_contains({ints}, {num}) ; arrays_overlap({ints}, {ints})
        map_contains_key({map}, {str}) ; exists|forall({ints}, x -> x > {int})
        {ts} - {ts} {op} INTERVAL 1 DAY""",
    "int": """length|octet_length|bit_length|ascii({str}) ; length({scalar}) ; size({ints})
        size({map}) ; instr|locate|find_in_set|levenshtein({str}, {str})
        locate({str}, {str}, {small}) ; levenshtein({str}, {str}, {small})
        regexp_count|regexp_instr({str}, {regex})
        year|quarter|month|day|dayofweek|weekday|dayofyear|weekofyear|hour|minute|second({time})
        datediff({time}, {time}) ; unix_date({date}) ; CAST({date} - {date} AS INT)
        hash({any}, {any}) ; {int} + {short} ; {int} * {int} ; {int} % {int} ; pmod({int}, {int})
        bit_count({whole}) ; shiftleft|shiftright|shiftrightunsigned({int}, {int})
        json_array_length({json}) ; element_at|try_element_at|get({ints}, {small}) ; {ints}[{small}]
        {map}[{str}] ; {pair}.a ; array_max|array_min({ints})
        aggregate({ints}, 0, (a, x) -> a + coalesce(x, {int}))""",
    "long": """{whole} DIV {long} ; {dec} DIV {num} ; ceil|floor({double}) ; factorial({int})
        unix_seconds|unix_millis|unix_micros|unix_timestamp({ts})
        unix_timestamp({moment}, {format}) ; timestampdiff({unit}, {time}, {time})
        xxhash64({any}, {any}) ; crc32({str}) ; array_position({strs}, {str})
        width_bucket({num}, {num}, {num}, {int}) ; {long} & {whole} ; {whole} | {long}
        {long} ^ {int} ; ~{long} ; shiftrightunsigned({long}, {int})""",
    "double": """{loose} / {double} ; {whole} / {whole} ; pow|atan2|hypot|log|nanvl({num}, {double})
        sqrt|cbrt|exp|expm1|ln|log10|log2|log1p|sign|rint|degrees|radians({loose})
        sin|cos|tan|asin|acos|atan|sinh|cosh|tanh|asinh|acosh|atanh|cot|sec|csc({num})
        round|bround({double}, {small}) ; months_between({time}, {time}) ; {double} % {num}""",
    "str": """concat({scalar}, {scalar}) ; {str} || {scalar} ; concat_ws({str}, {scalar}, {strs})
        upper|lower|initcap|reverse|trim|ltrim|rtrim|soundex|quote|url_encode|md5|sha1|hex|base64({str})
        substring({str}, {small}, {small}) ; substr|left|right|repeat|lpad|rpad({str}, {small})
        substring({scalar}, {int}, {int}) ; lpad|rpad({str}, {small}, {str})
        btrim|replace({str}, {str}) ; trim(LEADING {str} FROM {str})
        replace|translate({str}, {str}, {str}) ; mask({str})
        substring_index|split_part({str}, {str}, {small}) ; overlay({str}, {str}, {small}, {small})
        regexp_replace({str}, {regex}, {str}) ; regexp_replace({str}, {regex}, '<$0$1>')
        regexp_extract({str}, {regex}, {small}) ; regexp_substr({str}, {regex}) ; chr({int})
        regexp_replace({str}, {regex}, '-', {small}) ; elt({small}, {str}, {scalar})
        space({small}) ; CAST({any} AS STRING) ; hex|bin({num})
        hex|base64|md5|make_valid_utf8({bin}) ; conv({str}, 16, {int}) ; conv({whole}, 10, -16)
        sha2({str}, 384) ; decode({bin}, {charset}) ; format_number({num}, {small})
        format_number({num}, '#,##0.0#') ; to_char({dec}, {picture})
        format_string({printf}, {scalar}) ; format_string('%05d %x %,d', {whole}, {whole}, {whole})
        format_string('%.2f %10.1e %+.0f', {double}, {double}, {float})
        date_format({time}, {format}) ; date_format({ts}, {shown}) ; from_unixtime({int})
        dayname|monthname({time}) ; get_json_object({json}, {path}) ; schema_of_json('[1, 2.5]')
        to_json(struct({any}, {any})) ; to_csv(struct({scalar}, {scalar}))
        array_join({strs}, {str}) ; array_join({strs}, {str}, {str})
        parse_url|try_parse_url({url}, {part}) ; try_parse_url({url}, 'QUERY', 'y')
        url_decode|try_url_decode({url}) ; {pair}.b
        to_json(try_variant_get(try_parse_json({json}), '$.b'))
        schema_of_variant(try_parse_json({json}))""",
    "bin": """encode({str}, {charset}) ; unhex|unbase64|try_to_binary({str}) ; concat({bin}, {bin})
        substring({bin}, {small}, {small}) ; lpad|rpad({bin}, {small}, {bin})
        try_to_binary({str}, 'base64')""",
    "date": """date_add|date_sub|add_months({time}, {small}) ; last_day|to_date|try_to_date({time})
        trunc({time}, '{unit}') ; next_day({time}, 'tue') ; make_date({int}, {small}, {int})
        to_date|try_to_date({moment}, {format}) ; {date} + {small} ; {date} - INTERVAL 1 MONTH""",
    "ts": """{ts} + {span} ; {ts} - {span} ; date_trunc('{unit}', {time})
        timestampadd({unit}, {small}, {ts}) ; to_timestamp|try_to_timestamp({time})
        to_timestamp|try_to_timestamp({moment}, {format})
        try_to_timestamp(date_format({ts}, {format}), {same}) ; timestamp_seconds({num})
        from_utc_timestamp|to_utc_timestamp({time}, {zone})
        timestamp_millis|timestamp_micros({whole})
        make_timestamp|try_make_timestamp(2024, 11, 3, {small}, {int}, {dec})
        {ts} + {span} * {small}""",
    "ntz": """{ntz} + {span} ; to_timestamp_ntz({time}) ; convert_timezone({zone}, {zone}, {ntz})
        to_timestamp_ntz({moment}, {format})""",
    "ints": """array({int}, {short})
        array_distinct|array_compact|reverse|sort_array|array_sort({ints})
        array_union|array_intersect|array_except|concat({ints}, {ints}) ; sort_array({ints}, false)
        array_append|array_prepend|array_remove({ints}, {int})
        slice|array_insert({ints}, {small}, {small}) ; array_repeat({int}, {small})
        sequence({small}, {small}) ; sequence({small}, 5, {small}) ; flatten(array({ints}, {ints}))
        transform({ints}, (x, i) -> x * i + {int}) ; map_values({map})
        filter({ints}, x -> x {op} {int}) ; zip_with({ints}, {ints}, (x, y) -> coalesce(x, y))
        TRY_CAST({strs} AS ARRAY<INT>) ; transform({ints}, x -> size(array_remove({ints}, x)))""",
    "strs": """split({str}, {regex}) ; split({str}, {regex}, {small})
        regexp_extract_all({str}, {regex}, 0) ; array_distinct|sort_array|reverse({strs})
        array_union|array_except({strs}, {strs}) ; map_keys({map}) ; json_object_keys({json})
        transform({strs}, s -> upper(s) || {str})""",
    "map": """map({str}, {int}) ; map_concat({map}, {map}) ; map_from_arrays({strs}, {ints})
        map_filter({map}, (k, v) -> v > {int}) ; transform_values({map}, (k, v) -> v + length(k))
        transform_keys({map}, (k, v) -> upper(k))
        map_zip_with({map}, {map}, (k, a, b) -> nvl(a, b))""",
    "pair": """from_json({json}, 'a INT, b STRING') ; greatest|least|coalesce({pair}, {pair})
        array_max(array({pair}, {pair}))
        CAST(struct({num}, {scalar}) AS STRUCT<a: INT, b: STRING>)""",
    # Their types depend on their arguments, so they stand only at the top.
    "other": """{loose} + {num} ; {num} - {loose} ; {num} * {num} ; {num} / {num} ; {num} % {num}
        pmod({num}, {num}) ; try_add|try_subtract|try_multiply|try_divide|try_mod({num}, {num})
        abs|negative|ceil|floor|round({loose}) ; round|bround|ceil|floor({num}, {small})
        CAST({scalar} AS {type}) ; TRY_CAST({scalar} AS {type}) ; TRY_CAST({moment} AS {type})
        coalesce|nvl|nullif|greatest|least|array({loose}, {loose})
        coalesce|greatest|array({time}, {time}) ; CASE WHEN {bool} THEN {loose} ELSE {loose} END
        if({bool}, {time}, {time}) ; CASE {loose} WHEN {loose} THEN {str} END
        nvl2({any}, {num}, {num}) ; {date} + {span} ; extract({field} FROM {time})
        from_json({json}, {schema}) ; str_to_map({str}) ; try_to_number({amount}, {picture})
        arrays_zip(reverse({ints}), reverse({strs})) ; map_entries({map})
        sequence({date}, {same} + 70, INTERVAL 1 MONTH) ; sort_array(array({ints}, {ints}, {ints}))
        try_variant_get(try_parse_json({json}), '$.a', '{type}') ; bit_get({whole}, {int})""",
}


class Author:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.zone = ZONES[seed % len(ZONES)]
        self.templates = {kind: listed(text) for kind, text in TEMPLATES.items()}
        self.tops = [template for each in self.templates.values() for template in each]
        self.tops += self.templates["other"] * 2 + self.templates["bool"]

    def literal(self, kind):
        name, values = TYPES[kind]
        return f"CAST(NULL AS {name})" if self.random.random() < 0.1 else self.random.choice(values)

    def rows(self):
        """A query for the table."""
        cells = [
            [
                f"CAST({self.literal(kind)} AS {name}) AS c_{kind}"
                for kind, (name, _) in TYPES.items()
            ]
            for _ in range(ROWS)
        ]
        return [f"SELECT {n} AS id, {', '.join(row)}" for n, row in enumerate(cells)]

    def operand(self, kind, depth, on_columns):
        if kind in GROUPS:
            kind = self.random.choice(GROUPS[kind].split())
        if kind in CONSTANTS:
            return self.random.choice(CONSTANTS[kind])
        if kind in self.templates and self.random.random() < 0.2 * depth:
            return f"({self.fill(self.random.choice(self.templates[kind]), depth - 1, on_columns)})"
        if on_columns and self.random.random() < 0.6:
            return f"c_{kind}"
        literal = self.literal(kind)
        return f"({literal})" if literal.startswith("-") else literal

    def fill(self, template, depth, on_columns):
        template = re.sub(r"\w+(\|\w+)+", lambda m: self.random.choice(m[0].split("|")), template)
        operands = []

        def next_operand(hole):
            same = hole[1] == "same"
            operands.append(operands[-1] if same else self.operand(hole[1], depth, on_columns))
            return operands[-1]

        return re.sub(r"{(\w+)}", next_operand, template)

    def next(self):
        """An expression, and the rows on which to compute it."""
        on_columns = self.random.random() < 0.6
        expression = self.fill(self.random.choice(self.tops), 1, on_columns)
        count = self.random.choice([1, 3, ROWS]) if on_columns else 1
        return expression, sorted(self.random.sample(range(ROWS), count))
