"""A scripted stand-in for a model.

It knows no convention of the team's. It follows one only when the recalled instructions state it,
and takes every value from their text.
"""

import re
import textwrap

from myelinate.demo.tasks import Task


def perform(task: Task, instructions: str) -> str:
    def told(pattern: str) -> str:
        match = re.search(pattern, instructions)
        return match[1] if match else ""

    match task.kind:
        case "commit":
            subject = f"Update the code base for {task.subject}"
            if limit := told(r"subject is too long \(\S+ > (\d+)"):
                subject = textwrap.shorten(subject, int(limit), placeholder="")
            lines = [subject, "", told(r"end with the trailer '([^'…]+)'")]
        case "migration":
            timeout = told(r"set lock_timeout to '([^'…]+)'")
            prefix = told(r"start with the prefix '([^'…]+)'")
            lines = [
                f"SET lock_timeout = '{timeout}';" if timeout else "",
                f"CREATE TABLE {prefix}{task.subject} (id bigint PRIMARY KEY);",
            ]
        case "dockerfile":
            registry = told(r"come from the registry '([^'…]+)'")
            user = told(r"must run as user (\d+)")
            lines = [
                f"FROM {registry}/python:3.12" if registry else "FROM python:3.12",
                f"COPY {task.subject} /app",
                f"USER {user}" if user else "",
                'CMD ["python", "/app"]',
            ]
        case "reply":
            lines = [
                f"We are sorry to hear about {task.subject}, and are looking into it.",
                told(r"must be signed '([^'…]+)'"),
            ]
    return "\n".join(lines).strip()
