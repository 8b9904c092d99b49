"""OTLP's binary encoding."""

import math
from collections.abc import Iterable
from typing import Any

from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status as Failure
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from episodes.traces.report import Report
from episodes.traces.spans import Attributes, Event, Span, hex_id
from myelinate.core.errors import Refusal
from myelinate.core.fields import text_clean


def spans_read(body: bytes) -> list[Span]:
    try:
        request = ExportTraceServiceRequest.FromString(body)
    except DecodeError:
        raise Refusal("the body is not an OTLP export of traces in protobuf") from None
    spans = []
    for group in request.resource_spans:
        resource = _attributes(group.resource.attributes)
        spans += [
            Span(
                trace_id=hex_id(span.trace_id, 16),
                id=hex_id(span.span_id, 8),
                has_parent=any(span.parent_span_id),
                flags=span.flags,
                name=text_clean(span.name),
                start=span.start_time_unix_nano,
                end=span.end_time_unix_nano,
                has_error_status=span.status.code == Status.STATUS_CODE_ERROR,
                status_message=text_clean(span.status.message),
                attributes=_attributes(span.attributes),
                resource=resource,
                events=[Event(event.name, _attributes(event.attributes)) for event in span.events],
            )
            for scope in group.scope_spans
            for span in scope.spans
        ]
    return spans


def _attributes(pairs: Iterable[KeyValue]) -> Attributes:
    return {text_clean(pair.key): _value(pair.value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case "string_value":
            return text_clean(value.string_value)
        case "int_value":
            return value.int_value
        case "bool_value":
            return value.bool_value
        case "double_value" if math.isfinite(value.double_value):
            return value.double_value
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
    return None


def reply(report: Report) -> bytes:
    response = ExportTraceServiceResponse()
    if report.message:
        response.partial_success.rejected_spans = report.rejected
        response.partial_success.error_message = report.message
    return response.SerializeToString()


def failure(message: str) -> bytes:
    return bytes(Failure(message=message).SerializeToString())
