"""The model fields that the tables need beyond Django's own."""

import json
from typing import Any

from django.db import models

from chat_scopes.values import error_texts


class JSONText(models.Field):
    """JSON kept as written. PostgreSQL's own type reorders keys, and MariaDB's refuses deep nesting."""

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *args: Any) -> Any:
        return None if value is None else json.loads(value)

    def to_python(self, value: Any) -> Any:
        return json.loads(value) if isinstance(value, str) else value

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else json.dumps(value, ensure_ascii=False)

    def value_to_string(self, obj: models.Model) -> str:
        return json.dumps(self.value_from_object(obj))


class ErrorTextField(models.TextField):
    """Stores an `ErrorText` as its code and values, and any other text as it is."""

    def from_db_value(self, value: str | None, *args: Any) -> str | None:
        return value and error_texts.loads(value)

    def get_prep_value(self, value: Any) -> Any:
        return value and error_texts.dumps(value)


class KeyField(models.CharField):
    """Text that identifies something. By default MariaDB and MySQL ignore its case, accents and trailing spaces."""

    def db_parameters(self, connection: Any) -> Any:
        parameters = super().db_parameters(connection)
        if connection.vendor != "mysql":
            return parameters
        return {**parameters, "collation": "utf8mb4_nopad_bin" if connection.mysql_is_mariadb else "utf8mb4_0900_bin"}


class AccountField(models.CharField):
    """Only migrations use this field. Its collation ignores trailing spaces."""

    def db_parameters(self, connection: Any) -> Any:
        exact = {"collation": "utf8mb4_bin"} if connection.vendor == "mysql" else {}
        return {**super().db_parameters(connection), **exact}
