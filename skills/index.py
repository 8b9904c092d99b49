"""The prepared index of an agent's skills, kept in step with the database."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from django.db.models import OuterRef, QuerySet, Subquery

from accounts.agents import AgentState
from accounts.prepared import prepared
from accounts.vectors import Feed
from myelinate.core.cache import IndexCache
from myelinate.core.config import config
from myelinate.core.prompt_text import one_line
from myelinate.core.search import Query
from skills.document import Document
from skills.models import Skill, SkillVector, SkillVersion, StatusChange
from skills.prompt import SkillPrompt
from skills.ranking import SkillRanker
from skills.selectors import documents_of, precedence, skills_of

_BYTES_PER_SKILL = 2_000
_BYTES_PER_RULE = 400


@dataclass(frozen=True, slots=True)
class Prepared:
    skill: Skill
    prompt: SkillPrompt
    summary: str
    """The description as one inert line."""
    nbytes: int


@dataclass(frozen=True, slots=True)
class Match:
    prepared: Prepared
    score: float


class SkillIndex:
    def __init__(self) -> None:
        self.ranker = SkillRanker()
        self._generations: dict[str, int] = {}
        self._by_name: dict[str, dict[str, Skill]] = {}
        self._prepared: dict[str, Prepared] = {}
        self._feed = Feed()
        self._text_bytes = 0

    @property
    def nbytes(self) -> int:
        return _BYTES_PER_SKILL + self._text_bytes + self.ranker.nbytes

    def catch_up(self, state: AgentState) -> None:
        """Take in the skills that changed since the last call. Usually none did: no query."""
        for agent in filter(None, (state.shared, state.own)):
            seen = self._generations.get(agent.agent_id, 0)
            if agent.skills_generation > seen:
                self.take_in(_changed(agent.agent_id, seen))
                self._generations[agent.agent_id] = agent.skills_generation

    def take_in(self, changed: Iterable[Skill]) -> None:
        names = set()
        for skill in changed:
            self._by_name.setdefault(skill.name, {})[skill.id] = skill
            names.add(skill.name)
        unread = []
        for name in names:
            skill = max(self._by_name[name].values(), key=precedence)
            old = self._prepared.get(name)
            if not skill.is_served:
                self._drop(name)
            elif old and (old.skill.id, old.skill.version) == (skill.id, skill.version):
                self._prepared[name] = Prepared(skill, old.prompt, old.summary, old.nbytes)
                self.ranker.set_prior(name, skill.prior)
            else:
                unread.append(skill)
        for skill, document in documents_of(unread):
            self._drop(skill.name)
            self._add(skill, document)

    def take_meanings(self, state: AgentState, space: str) -> None:
        """Take in the vectors that are new. Usually none is: no query."""
        agents, name_field = filter(None, (state.shared, state.own)), "item__skill__name"
        for names in self._feed.unread(SkillVector, space, agents, name_field, self._prepared):
            skills = {each.id: each for each in (self._prepared[name].skill for name in names)}
            for meaning, skill_id, version in SkillVector.read(
                space,
                "item__skill",
                "item__version",
                item__skill__in=skills,
                item__version__in={skill.version for skill in skills.values()},
            ):
                if skills[skill_id].version == version:
                    self.ranker.set_meaning(skills[skill_id].name, meaning)

    def _drop(self, name: str) -> None:
        if old := self._prepared.pop(name, None):
            self._text_bytes -= old.nbytes
            self.ranker.remove(name)

    def _add(self, skill: Skill, document: Document) -> None:
        body = "\n".join(document.injected_texts())
        skill.description = document.description
        nbytes = _BYTES_PER_SKILL + 2 * len(body) + _BYTES_PER_RULE * len(document.rules)
        prompt = SkillPrompt(document, citations=config().ask_for_citations)
        self._prepared[skill.name] = Prepared(skill, prompt, one_line(document.description), nbytes)
        self._text_bytes += nbytes
        self.ranker.put(
            skill.name, name=skill.name, description=skill.description, body=body, prior=skill.prior
        )
        self._feed.note(skill.name)

    def search(self, query: Query, *, serve: int) -> tuple[list[Match], list[Match]]:
        """The skills to serve in full, and those to list by name, each best first."""
        served, listed = self.ranker.rank(
            query, serve=serve, index=config().skill_index_size, min_score=config().recall_min_score
        )
        return (
            [Match(self._prepared[hit.key], hit.score) for hit in served],
            [Match(self._prepared[hit.key], hit.score) for hit in listed],
        )


@prepared
def _changed(agent_id: str, since: int) -> QuerySet[Skill]:
    return Skill.objects.filter(agent_id=agent_id, generation__gt=since)


_indexes = IndexCache(SkillIndex)


@contextmanager
def skill_index(
    state: AgentState, *, as_of: datetime | None = None, query: Query | None = None
) -> Iterator[SkillIndex]:
    """The agent's index, held alone and up to date, with the vectors that `query` needs."""
    # The rows' random ids, so that an index never outlives the rows that it was made from.
    key = (state.own and state.own.pk, state.shared and state.shared.pk)
    with _indexes.use((*key, as_of is not None)) as index:
        if as_of is None:
            index.catch_up(state)
        else:
            index.take_in(_skills_as_of(state.agent_id, as_of))
        if query and query.meaning:
            index.take_meanings(state, query.meaning.space)
        yield index


def _skills_as_of(agent_id: str, moment: datetime) -> Iterator[Skill]:
    """Every skill, with the version and status that it had then. These are never saved."""
    versions = SkillVersion.objects.filter(skill=OuterRef("pk"), created_at__lte=moment)
    statuses = StatusChange.objects.filter(skill=OuterRef("pk"), at__lte=moment)
    for skill in skills_of(agent_id).annotate(
        version_then=Subquery(versions.order_by("-version").values("version")[:1]),
        status_then=Subquery(statuses.order_by("-id").values("status")[:1]),
    ):
        skill.version = skill.version_then or 0
        unchanged = Skill.Status.ACTIVE if skill.version else Skill.Status.ARCHIVED
        skill.status = skill.status_then or unchanged
        skill.prior, skill.experiment_id, skill.guarded_since = 0.5, "", None
        yield skill
