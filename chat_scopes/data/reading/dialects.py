"""The functions and types that a query may use on each database, and how each database spells the rest.

A function is listed only if its result depends on nothing but its arguments. None reads a file, a setting or a table
by name, or waits. Those that can make a long text are bounded.
"""

from dataclasses import dataclass

from chat_scopes.values.errors import Refused


@dataclass(frozen=True, kw_only=True)
class SqlDialect:
    title: str
    grammar: str  # Its name in sqlglot.
    aggregates: frozenset[str]
    scalars: frozenset[str]
    row_functions: dict[str, tuple[str, ...]]  # Those for FROM, with the columns that each gives.
    clocks: dict[str, str]  # Functions that we replace by the user's "date", "time" or "timestamp".
    casts: dict[str, str]  # By sqlglot's name for the type.
    # A subquery that ends with this is not merged into the query around it, and takes over none of its conditions.
    barrier: str
    advice: str  # For the model. It has no usable filter, since small models copy one into their queries.

    @property
    def functions(self) -> frozenset[str]:
        return self.aggregates | self.scalars | frozenset(self.clocks)

    def quote(self, text: str) -> str:
        """A string literal. It ends in the same place whether or not the server takes a backslash for an escape."""
        quoted = "'" + text.replace("'", "''") + "'"
        if self is SQLITE or "\\" not in text:
            return quoted
        return ("E" if self is POSTGRESQL else "") + quoted.replace("\\", "\\\\")


def bad_query(sentence: str) -> Refused:
    """The sentence is for a model, so it is not translated."""
    return Refused("invalid_message", sentence, field="sql", cause="the query cannot be run")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


AGGREGATES = _words("avg count max min sum")
STATISTICS = _words("percentile_cont percentile_disc stddev stddev_pop stddev_samp var_pop var_samp variance")
SCALARS = _words("""
    cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number
    abs acos asin atan atan2 ceil ceiling cos degrees exp floor ln log log10 mod pi pow power radians round sign sin
    sqrt tan coalesce nullif date length lower ltrim replace rtrim substr upper
""")
CLOCKS = {"current_date": "date", "current_time": "time", "current_timestamp": "timestamp"}
# These search their first argument for their second, and `locate` the other way round.
SEARCHES = _words("""
    btrim find_in_set instr locate ltrim replace rtrim split_part string_to_array strpos substring_index translate
""")
# Their result can be many times as long as their arguments.
GROWING = _words("""
    array_agg array_to_string group_concat json_agg json_arrayagg json_group_array json_group_object jsonb_agg
    jsonb_object_agg regexp_replace replace string_agg json_array json_build_object json_object jsonb_build_object
    array format printf to_jsonb
""")
SQLITE_DATE_FUNCTIONS = _words("date datetime julianday strftime time unixepoch")
UNITS = _words("""
    microsecond second minute hour day week month quarter year year_month day_hour day_minute day_second hour_minute
    hour_second minute_second microseconds milliseconds decade century dow doy epoch isodow isoyear
""")

SQLITE = SqlDialect(
    title="SQLite",
    grammar="sqlite",
    aggregates=AGGREGATES | _words("group_concat json_group_array json_group_object string_agg total"),
    scalars=SCALARS
    | SQLITE_DATE_FUNCTIONS
    | _words("""
        char concat concat_ws format ifnull iif instr log2 printf trunc typeof unicode
        json_array json_array_length json_extract json_object json_type json_valid
    """),
    row_functions={"json_each": ("key", "value", "type")},
    clocks=CLOCKS,
    casts=dict.fromkeys(["INT", "BIGINT", "SMALLINT"], "INTEGER")
    | dict.fromkeys(["DOUBLE", "FLOAT", "DECIMAL"], "REAL")
    | dict.fromkeys(["TEXT", "VARCHAR", "CHAR"], "TEXT"),
    barrier="LIMIT -1 OFFSET 0",
    advice=(
        "For dates use date(x), date(x, '+N days'), date(x, 'start of month'), strftime('%Y-%m', x) and "
        "julianday(a) - julianday(b). Join texts with ||. For a share, write 1.0 * a / b, since 1 / 2 is 0."
    ),
)

POSTGRESQL = SqlDialect(
    title="PostgreSQL",
    grammar="postgres",
    aggregates=AGGREGATES
    | STATISTICS
    | _words("""
        array_agg bool_and bool_or corr covar_pop covar_samp every json_agg jsonb_agg jsonb_object_agg mode
        regr_intercept regr_r2 regr_slope string_agg
    """),
    scalars=SCALARS
    | _words("""
        cbrt div greatest grouping least trunc width_bucket
        ascii btrim char_length chr concat concat_ws initcap left lpad regexp_match regexp_replace reverse right rpad
        split_part starts_with strpos to_number translate
        age date_bin date_part date_trunc justify_days justify_hours justify_interval make_date make_interval
        make_time make_timestamp to_char to_date to_timestamp
        all array array_length array_position array_to_string cardinality generate_series string_to_array unnest
        json_build_object jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_build_object
        jsonb_extract_path jsonb_extract_path_text jsonb_object_keys jsonb_typeof to_jsonb
    """),
    row_functions={
        **{name: (name,) for name in ("generate_series", "unnest", "jsonb_object_keys")},
        **dict.fromkeys(["jsonb_array_elements", "jsonb_array_elements_text"], ("value",)),
        **dict.fromkeys(["jsonb_each", "jsonb_each_text"], ("key", "value")),
    },
    clocks=CLOCKS | {"now": "timestamp", "localtimestamp": "timestamp", "localtime": "time"},
    casts={name: name for name in _words("BIGINT BOOLEAN CHAR DATE DECIMAL INT INTERVAL JSON JSONB SMALLINT TEXT")}
    | {name: name for name in _words("TIME TIMESTAMP UUID VARCHAR")}
    | {"DOUBLE": "DOUBLE PRECISION", "FLOAT": "REAL"},
    barrier="OFFSET 0",
    advice=(
        "For dates use x::date, x + INTERVAL 'N days', date_trunc('month', x) and extract(year FROM x). "
        "ILIKE ignores case. For a share, write 1.0 * a / b, since 1 / 2 is 0."
    ),
)

MARIADB = SqlDialect(
    title="MariaDB",
    grammar="mysql",
    aggregates=AGGREGATES | STATISTICS | _words("group_concat json_arrayagg median std"),
    scalars=SCALARS
    | _words("""
        greatest if ifnull isnull least log2 truncate
        ascii char_length concat concat_ws field find_in_set format instr lcase left locate lpad mid regexp_replace
        regexp_substr reverse right rpad substring_index ucase
        adddate addtime date_add date_format date_sub datediff day dayname dayofmonth dayofweek dayofyear from_days
        hour last_day makedate maketime minute month monthname period_diff quarter sec_to_time second str_to_date
        subdate subtime time time_format time_to_sec timediff timestamp timestampadd timestampdiff to_days to_seconds
        week weekday weekofyear year yearweek
        json_array json_contains json_extract json_keys json_length json_object json_type json_unquote json_valid
        json_value
    """),
    row_functions={},
    clocks=CLOCKS
    | {"curdate": "date", "curtime": "time"}
    | dict.fromkeys(["now", "sysdate", "localtime", "localtimestamp"], "timestamp"),
    casts={name: name for name in _words("CHAR DATE DATETIME DECIMAL DOUBLE FLOAT TIME")}
    | {"INT": "SIGNED", "BIGINT": "SIGNED", "UBIGINT": "UNSIGNED", "TEXT": "CHAR", "VARCHAR": "CHAR"},
    barrier="LIMIT 18446744073709551615",
    advice=(
        "For dates use date(x), x + INTERVAL N DAY, date_format(x, '%Y-%m') and timestampdiff(DAY, a, b). "
        "Join texts with concat()."
    ),
)

# By `display_name`, since MySQL shares MariaDB's `vendor` and has other means to bound a query.
DIALECTS = {dialect.title: dialect for dialect in (SQLITE, POSTGRESQL, MARIADB)}
