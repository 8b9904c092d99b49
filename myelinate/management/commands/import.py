from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from pydantic import TypeAdapter, ValidationError
from tqdm import tqdm

from accounts.actors import Actor, tenant_checked
from learning.importing import NOT_UTF8, Report, runs_load, skill_files, skills_load
from myelinate.core.errors import Refusal
from myelinate.core.fields import AgentId, AgentIdOrShared
from myelinate.database import database_prepare


class Command(BaseCommand):
    help = "Import a folder of SKILL.md files, or a JSONL file of runs. Exits 1 if any is skipped."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", type=Path)
        parser.add_argument("--tenant", required=True)
        parser.add_argument("--agent", help="default: each run's own, else `default`")

    def handle(self, *args: Any, path: Path, tenant: str, agent: str | None, **flags: Any) -> None:
        is_skills = path.is_dir() or path.suffix.lower() == ".md"
        try:
            actor = Actor("system:cli", tenant_checked(tenant))
            TypeAdapter(AgentIdOrShared if is_skills else AgentId).validate_python(
                agent or "default"
            )
            path.stat()
            database_prepare()
            with actor.in_scope():
                report = _skills(path, agent, actor) if is_skills else _runs(path, agent, actor)
        except ValidationError as error:
            raise CommandError(f"--agent: {error.errors()[0]['msg']}") from None
        except UnicodeDecodeError:
            raise CommandError(f"{path}: {NOT_UTF8}, and import it again") from None
        except (OSError, Refusal) as error:
            raise CommandError(str(error)) from None
        for place, reason in report.held:
            self.stdout.write(f"held for review {place}: {reason}")
        for place, reason in report.skipped:
            self.stdout.write(f"skipped {place}: {reason}")
        if report.ignored:
            self.stdout.write(f"ignored fields: {', '.join(report.ignored)}")
        counts = {**report.counts, "skipped": len(report.skipped)}
        self.stdout.write(" ".join(f"{name}={count}" for name, count in counts.items()))
        if report.skipped:
            raise SystemExit(1)


def _skills(path: Path, agent: str | None, actor: Actor) -> Report:
    if not (files := skill_files(path)):
        raise Refusal(f"there is no SKILL.md under {path}")
    shown = tqdm(files, unit="skill", disable=None)
    return skills_load(shown, agent_id=agent or "default", actor=actor)


def _runs(path: Path, agent: str | None, actor: Actor) -> Report:
    with path.open(encoding="utf-8-sig") as lines:
        total = sum(1 for _ in lines)  # Also finds a wrong encoding before anything is stored.
        lines.seek(0)
        shown = tqdm(lines, total=total, unit="run", disable=None)
        return runs_load(shown, agent_id=agent, actor=actor)
