"""The search for a better version of a skill.

After GEPA (Agrawal et al., 2025), with a model's estimate on past runs in place of new rollouts,
because the server cannot run the agent.
"""

import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import fmean

from accounts.agents import policy_for
from episodes.models import Episode
from governance.models import Changeset
from governance.ops import Op, OpConflict, op_digest, ops_apply, ops_between
from governance.refusals import ops_refused
from learning.contract import Refused, Run
from learning.library import edits_worded, refused_in
from learning.model.evolution import Score, skill_mutate, skill_score
from learning.pareto import parent_pick
from learning.personal import Identities
from learning.runs import runs_of
from learning.suggestions import Unusable, suggestion_of
from myelinate.core.config import config
from skills.document import Document
from skills.models import Skill
from skills.selectors import document_of

REFUSED_SHOWN = 10
NET_OPS_FACTOR = 3


class _Discarded(Exception):
    pass


def mean_of(scores: dict[str, Score]) -> float:
    return fmean(score.chance for score in scores.values())


@dataclass(frozen=True)
class Candidate:
    document: Document
    scores: dict[str, Score]
    run_ids: frozenset[str] = frozenset()
    findings: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()


@dataclass
class Search:
    skill: Skill
    episodes: list[Episode]
    discarded: list[Refused] = field(default_factory=list)

    def __post_init__(self) -> None:
        agent_id, name = self.skill.agent_id, self.skill.name
        self.base = document_of(self.skill)
        self.runs = runs_of(self.episodes, is_new=False, transcripts=True)
        self.identities = Identities(self.episodes)
        self.cap = policy_for(agent_id).max_ops_per_changeset
        self.barred = ops_refused(agent_id, name)
        own = Changeset.objects.filter(
            agent_id=agent_id, skill_name=name, source=Changeset.Source.EVOLUTION
        )
        self.refused = refused_in(own, REFUSED_SHOWN)

    def run(self, source: random.Random) -> Candidate:
        pool = [Candidate(self.base, self._score(self.base, self.runs))]
        for _ in range(config().evolve_iterations):
            table = [[each.scores[run.id].chance for run in self.runs] for each in pool]
            parent = pool[parent_pick(table, source)]
            # A random key below the score puts the weakest runs first more often than not.
            by_need = sorted(
                self.runs, key=lambda run: parent.scores[run.id].chance - source.random()
            )
            if child := self._child(parent, by_need[: config().evolve_minibatch]):
                pool.append(child)
        return max(pool, key=lambda each: mean_of(each.scores))

    def _score(self, document: Document, runs: Sequence[Run]) -> dict[str, Score]:
        return skill_score(document, runs, agent_id=self.skill.agent_id)

    def _child(self, parent: Candidate, minibatch: list[Run]) -> Candidate | None:
        lessons = skill_mutate(
            parent.document,
            minibatch,
            parent.scores,
            refused=[*self.refused, *self.discarded],
            max_edits=self.cap,
            agent_id=self.skill.agent_id,
        )
        rule_ids = {self.skill.name: {rule.id for rule in parent.document.rules}}
        edits = []
        for lesson in lessons:
            with suppress(Unusable):
                edits.append(suggestion_of(lesson, rule_ids, self.identities))
        if not (ops := [edit.op for edit in edits]):
            return None
        try:
            document, scores = self._gated(parent, ops, minibatch)
        except (OpConflict, _Discarded) as why:
            self.discarded.append(Refused(self.skill.name, edits_worded(ops), str(why)))
            return None
        return Candidate(
            document,
            scores | self._score(document, [run for run in self.runs if run.id not in scores]),
            run_ids=parent.run_ids | {run.id for run in minibatch},
            findings=(*parent.findings, *(found for edit in edits for found in edit.findings)),
            reasons=(*parent.reasons, *(op["reason"] for op in ops if op["reason"])),
        )

    def _gated(
        self, parent: Candidate, ops: list[Op], minibatch: list[Run]
    ) -> tuple[Document, dict[str, Score]]:
        document = ops_apply(parent.document, ops)
        net = ops_between(self.base, document)
        if len(net) > NET_OPS_FACTOR * self.cap:
            raise _Discarded("too many changes in all")
        if not self.barred.isdisjoint(map(op_digest, net)):
            raise _Discarded("it repeats an edit that was rejected")
        scores = self._score(document, minibatch)
        if mean_of(scores) <= fmean(parent.scores[run.id].chance for run in minibatch):
            raise _Discarded("it did no better on the runs that it was made for")
        return document, scores
