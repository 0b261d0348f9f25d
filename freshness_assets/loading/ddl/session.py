"""What earlier statements have set for later ones: the catalog, the schema and parameters."""

import re
from dataclasses import dataclass, field
from datetime import timedelta

from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.tokens import Lexeme
from freshness_assets.compiler.references import describe_expression, describe_query
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.definitions.settings import Settings
from freshness_assets.loading.ddl.limits import require_well_formed
from freshness_assets.loading.ddl.parameters import fill, without_unset_options
from freshness_assets.loading.ddl.scripts import Statement
from freshness_assets.problems import DefinitionError, Problem, SourceLocation

OVERWRITE_MODE = "spark.sql.sources.partitionoverwritemode"
AUTO_MERGE = "spark.databricks.delta.schema.automerge.enabled"
"""These two are obeyed, by INSERT OVERWRITE and by MERGE."""

_SETTING = re.compile(r"\s*(`[^`]+`|[\w.:-]+)\s*(?:=(.*))?", re.DOTALL)


@dataclass
class SqlSession:
    catalog: str
    schema: str
    parameters: dict[str, object]
    time_zone: str
    default_at_most_every: timedelta
    problems: list[Problem] = field(default_factory=list)
    extensions: list[Problem] = field(default_factory=list)
    """What we accept and Databricks would refuse."""

    @classmethod
    def start(cls, settings: Settings) -> "SqlSession":
        return cls(
            settings.catalog,
            settings.schema,
            dict(settings.parameters),
            settings.time_zone,
            settings.default_at_most_every,
        )

    @property
    def write_settings(self) -> dict[str, object]:
        """Those of Spark's settings that a write obeys, by their names in lower case."""
        given = {name.lower(): value for name, value in self.parameters.items()}
        return {name: given[name] for name in (OVERWRITE_MODE, AUTO_MERGE) if name in given}

    def open(self, statement: Statement) -> Cursor:
        """A cursor over the statement, with its parameters filled in."""
        if statement.fault:
            raise DefinitionError(statement.fault.message, statement.fault.origin)
        text, unset = without_unset_options(statement.text, statement.origin, self.parameters)
        self.problems += unset
        filled = fill(text, statement.origin, self.parameters)
        for problem in filled.missing:
            if filled.unusable:
                raise DefinitionError(problem.message, problem.origin)
            self.warn(problem.message, problem.origin or statement.origin)
        require_well_formed(filled.text, statement.origin)
        return Cursor(filled.text, statement.origin)

    def name(self, parts: tuple[str, ...], origin: SourceLocation | None = None) -> TableName:
        """What a reference means. A script's session looks at its temporary views first."""
        return self.complete(parts, origin)

    def complete(self, parts: tuple[str, ...], origin: SourceLocation | None) -> TableName:
        if len(parts) == 2 and parts[0].lower() == "live":
            parts = parts[1:]
        return TableName.resolve(parts, self.catalog, self.schema, origin)

    def read_name(self, cursor: Cursor, what: str = "a name") -> TableName:
        origin = cursor.origin
        parts = cursor.dotted_name(what)
        if len(parts) == 2 and parts[0].lower() == "delta" and "/" in parts[1]:
            return TableName.of_path(parts[1])
        return self.name(parts, origin)

    def query(self, text: str, origin: SourceLocation) -> Query:
        return describe_query(text, origin, self.name, self.function)

    def expression(self, text: str, origin: SourceLocation) -> Query:
        return describe_expression(text, origin, self.name, self.function)

    def warn(self, message: str, origin: SourceLocation) -> None:
        self.problems.append(Problem(message, origin, "warning"))

    def extend(self, message: str, origin: SourceLocation) -> None:
        self.extensions.append(Problem(message, origin))

    def use(self, cursor: Cursor) -> None:
        """`USE [CATALOG | SCHEMA | DATABASE] name`, after its first word."""
        origin = cursor.origin
        level = None
        if cursor.peek(1).kind is not Lexeme.END:
            level = cursor.accept("CATALOG", "SCHEMA", "DATABASE", "NAMESPACE")
        if cursor.peek().kind is Lexeme.STRING:
            parts = tuple(cursor.string().split("."))
        else:
            parts = cursor.dotted_name()
        cursor.finish()
        if len(parts) > (1 if level == "CATALOG" else 2):
            raise DefinitionError(
                f'"{".".join(parts)}" has too many parts.\n'
                "Write USE CATALOG catalog, or USE SCHEMA [catalog.]schema.",
                origin,
            )
        if level == "CATALOG":
            parts = (*parts, "default")
        place = TableName.resolve((*parts, "_"), self.catalog, self.schema, origin)
        self.catalog, self.schema = place.catalog, place.schema

    def set(self, cursor: Cursor) -> None:
        """`SET key = value`, after its first word. The value is the text as written."""
        origin = cursor.origin
        if cursor.at("CATALOG") and cursor.peek(1).key not in ("=", "."):
            self.use(cursor)
        elif cursor.accept("TIME ZONE"):
            self.review_setting("spark.sql.session.timeZone", cursor.rest("a zone")[0], origin)
        elif not (match := _SETTING.fullmatch(cursor.rest("a key")[0])):
            raise DefinitionError(
                "This form of SET is not supported.\nWrite SET name = value, and use ${name}.",
                origin,
            )
        elif match[2] is not None:
            key, value = match[1].strip("`"), match[2].strip()
            self.review_setting(key, value, origin)
            self.parameters[key] = value

    def review_setting(self, key: str, value: str, origin: SourceLocation) -> None:
        """Warn of a setting of Spark that has no effect, and refuse another time zone."""
        setting, value = key.lower(), value.strip("'\"").lower()
        if setting in ("spark.sql.session.timezone", "timezone"):
            if value.removeprefix("etc/") != self.time_zone.lower().removeprefix("etc/"):
                raise DefinitionError(
                    f"A project has one time zone, and this one's is {self.time_zone}.\n"
                    "Set time_zone in freshness.yml to this zone, or remove the setting.",
                    origin,
                )
        elif setting in ("spark.sql.ansi.enabled", "ansi_mode"):
            if value != "true":
                self.warn(
                    "ANSI mode stays on, so a bad cast or an overflow is an error.\n"
                    "Use try_cast, try_divide and their kin to get NULL.",
                    origin,
                )
        elif setting not in (OVERWRITE_MODE, AUTO_MERGE) and setting.startswith(
            ("spark.sql.", "spark.databricks.", "pipelines.")
        ):
            self.warn(f"{key} is a setting of Databricks, and has no effect here.", origin)

    def function(self, parts: tuple[str, ...], origin: SourceLocation) -> TableName | None:
        """What a call would mean if the project defines such a function. Linking finds out."""
        try:
            return self.complete(parts, origin)
        except DefinitionError:
            return None
