"""The curation job: merges rules that repeat each other, retires harmful ones, ages unused skills
and nominates weak ones for evolution."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from accounts.agents import agent_lock, policy_for
from accounts.jobs import job_enqueue
from accounts.models import Job
from accounts.tenancy import require_agent, tenant_scope
from governance.lifecycle import lifecycle_advance
from governance.models import Changeset
from governance.ops import Op, op_digest
from governance.refusals import ops_refused
from governance.upkeep import has_open_proposal, upkeep_propose
from learning.evolve import weak_skills_nominate
from learning.library import REFUSED_SHOWN, refused_in
from learning.model.curation import Pair, merges_chosen
from learning.models import KeptApart
from myelinate.core.config import config
from myelinate.core.ids import digest, wording
from myelinate.core.masking import masked
from myelinate.core.resemblance import is_rewording, overlap, words_of
from myelinate.core.scan import scan
from skills.document import Document, Rule
from skills.models import RuleEffect, Skill
from skills.selectors import documents_of

CURATE_EVERY = timedelta(days=1)
SOURCE = Changeset.Source.CURATION.value

_LEAST_HARMFUL_TAGS = 3
_PAIRS_ASKED = 20
_RULES_COMPARED = 200


@transaction.atomic
def curation_start(agent_id: str) -> None:
    require_agent(agent_id)
    agent_lock(agent_id)
    job_enqueue("curate", lane=agent_id)


def curations_schedule() -> None:
    """For agents whose skills changed lately. Those with traffic are curated by their count."""
    # The schedule serves every tenant.
    changed = Skill.all_tenants.filter(updated_at__gte=timezone.now() - 2 * CURATE_EVERY)
    learned = changed.filter(version__gt=1).exclude(agent_id="*")
    for tenant, agent_id in learned.values_list("tenant_id", "agent_id").distinct():
        with tenant_scope(tenant):
            curation_start(agent_id)


def curate_job(job: Job) -> None:
    """Each skill commits by itself, and a second attempt skips those that have their proposal."""
    agent_id = job.lane
    job.result = {"changeset_ids": [], **lifecycle_advance(agent_id, today=timezone.now().date())}
    if config().provider == "none":
        return
    served = [Skill.Status.ACTIVE, Skill.Status.STALE]
    skills = list(Skill.objects.filter(agent_id=agent_id, locked=False, status__in=served))
    harmful = defaultdict(list)
    tagged = RuleEffect.objects.filter(skill_id__in=[skill.id for skill in skills])
    for row in tagged.filter(harmful__gte=_LEAST_HARMFUL_TAGS):
        if row.harmful > 2 * row.helpful:
            harmful[row.skill_id].append(row)
    for skill, document in documents_of(skills):
        if changeset := _curate(skill, document, harmful[skill.id]):
            job.result["changeset_ids"].append(changeset.id)
    job.result["nominated"] = weak_skills_nominate(skills) if config().has_model else []


def _curate(skill: Skill, document: Document, harmful: list[RuleEffect]) -> Changeset | None:
    pairs = list(_alike(document.rules))
    live = {rule.id for rule in document.rules}
    retired = [_retirement(skill, row) for row in harmful if row.rule_id in live]
    if not (pairs or retired) or has_open_proposal(skill, SOURCE):
        return None
    refused = ops_refused(skill.agent_id, skill.name)
    edits = [[op] for op in retired] + _merges(skill, _undecided(skill, pairs, refused))
    cap = policy_for(skill.agent_id).max_ops_per_changeset
    ops: list[Op] = []
    touched: set[str] = set()
    for edit in edits:
        ids = {op[key] for op in edit for key in ("bullet_id", "merged_into") if key in op}
        is_new = refused.isdisjoint(map(op_digest, edit))
        if is_new and touched.isdisjoint(ids) and len(ops) + len(edit) <= cap:
            ops += edit
            touched |= ids
    if not ops:
        return None
    findings = scan(*(op.get("content", "") for op in ops))
    ops = [op | {"content": masked(op["content"])} if "content" in op else op for op in ops]
    reasons = Counter(op["reason"] for op in ops if op["type"] == "remove")
    with transaction.atomic():
        agent_lock(skill.agent_id)
        return upkeep_propose(
            skill, ops, source=SOURCE, findings=findings, rationale="\n".join(reasons)
        )


def _retirement(skill: Skill, tags: RuleEffect) -> Op:
    reason = f"Runs found it harmful {tags.harmful} times, and helpful {tags.helpful} times."
    return Op(type="remove", skill=skill.name, bullet_id=tags.rule_id, reason=reason)


def _alike(rules: Sequence[Rule]) -> Iterator[Pair]:
    """An imported file may repeat itself on purpose, so its rules are never the ones that go."""
    movable = [n for n, rule in enumerate(rules) if not rule.imported][-_RULES_COMPARED:]
    words = [words_of(rule.content) for rule in rules] if movable else []
    for later in movable:
        likeness, earlier = max(
            ((overlap(words[later], words[n]), -n) for n in range(later)), default=(0, 0)
        )
        if likeness >= config().dedup_jaccard:
            yield Pair(kept=rules[-earlier], merged=rules[later])


def _pair_digest(pair: Pair) -> str:
    return digest(*sorted(wording(rule.content) for rule in pair))


def _removal(skill: Skill, pair: Pair) -> Op:
    return Op(
        type="remove",
        skill=skill.name,
        bullet_id=pair.merged.id,
        merged_into=pair.kept.id,
        reason=f"{pair.merged.id} repeats {pair.kept.id}.",
    )


def _undecided(skill: Skill, pairs: list[Pair], refused: set[str]) -> list[Pair]:
    """Without those that a model or a reviewer has said to keep apart."""
    apart = set(KeptApart.objects.filter(skill_id=skill.id).values_list("digest", flat=True))
    return [
        pair
        for pair in pairs
        if _pair_digest(pair) not in apart and op_digest(_removal(skill, pair)) not in refused
    ]


def _merges(skill: Skill, pairs: list[Pair]) -> list[list[Op]]:
    chosen = {pair: "" for pair in pairs if is_rewording(pair.kept.content, pair.merged.content)}
    for pair in chosen:  # The one that says a word more is the one to keep.
        if words_of(pair.merged.content) > words_of(pair.kept.content):
            chosen[pair] = pair.merged.content
    doubtful = [pair for pair in pairs if pair not in chosen][:_PAIRS_ASKED]
    if doubtful and config().has_model:
        refused = refused_in(Changeset.objects.filter(agent_id=skill.agent_id), REFUSED_SHOWN)
        chosen |= merges_chosen(doubtful, refused, agent_id=skill.agent_id)
        KeptApart.objects.insert(
            [
                KeptApart(skill_id=skill.id, digest=_pair_digest(p))
                for p in doubtful
                if p not in chosen
            ],
            if_absent=True,
        )
    edits = []
    for pair, text in chosen.items():
        update = Op(type="update", skill=skill.name, bullet_id=pair.kept.id, content=text)
        is_reworded = text and text != pair.kept.content
        edits.append([update, _removal(skill, pair)] if is_reworded else [_removal(skill, pair)])
    return edits
