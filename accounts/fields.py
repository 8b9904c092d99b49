"""Model fields that the apps share."""

from typing import Any

from django.db import models
from django.db.models.expressions import Col
from pydantic_core import from_json, to_json


class JsonField(models.JSONField):
    """Reads about twice as fast as Django's, which matters in lists and exports."""

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        if isinstance(expression, Col) and value is not None:
            return from_json(value)
        return super().from_db_value(value, expression, connection)

    def deconstruct(self) -> Any:
        name, _, args, kwargs = super().deconstruct()
        return name, "django.db.models.JSONField", args, kwargs  # Its column is the same.


class JsonText(JsonField):
    """For large documents that no query looks into. PostgreSQL's jsonb would sort their keys,
    and takes more than twice as long as text to send back."""

    def db_type(self, connection: Any) -> str:
        return "text"

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> str:
        return to_json(value).decode()

    def deconstruct(self) -> Any:
        return models.JSONField.deconstruct(self)
