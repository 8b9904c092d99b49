"""Model fields that the apps share."""

from typing import Any

from django.db import models
from django.db.models.expressions import Col
from pydantic_core import from_json


class JsonField(models.JSONField):
    """Reads about twice as fast as Django's, which matters in lists and exports."""

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        if isinstance(expression, Col) and value is not None:
            return from_json(value)
        return super().from_db_value(value, expression, connection)

    def deconstruct(self) -> Any:
        name, _, args, kwargs = super().deconstruct()
        return name, "django.db.models.JSONField", args, kwargs  # Its column is the same.
