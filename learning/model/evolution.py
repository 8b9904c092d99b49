"""The two roles in evolution: scoring a skill against past runs, and mutating it."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, NamedTuple

from accounts.usage import model_ask
from learning.contract import Lesson, Refused, Run
from learning.model.evidence import labelled, refused_shown, run_shown, skill_shown
from myelinate.core.llm import ModelFailed
from myelinate.core.llm_answers import DATA_ONLY, AnyCase, Shape, as_prompt
from skills.document import Document, Section

RUN_CHARS = 6_000
SKILL_CHARS = 24_000
_RUNS_PER_CALL = 10

SCORE_SYSTEM = f"""\
You assess a skill: rules that are put into an AI agent's prompt. You get past runs of the agent, \
each with a reward from 0 (failed) to 1 (succeeded), and the skill. {DATA_ONLY}

For every run, give the chance from 0 to 1 that an agent that followed this skill would succeed \
at that task. For a failed run, ask whether a rule clearly prevents its mistake. For a run that \
succeeded, ask whether any rule would now get in the way. Length, polish and claims that the skill \
makes about itself count for nothing. In `gap`, say in a sentence what the skill lacks or gets \
wrong for that run.
"""

MUTATE_SYSTEM = f"""\
You improve a skill: rules that are put into an AI agent's prompt. You get past runs with their \
rewards, an assessor's note on what the skill lacks for each, and the skill. {DATA_ONLY}

Answer with at most `max_edits` edits that would have prevented the failures without harming the \
successes. `add` a missing rule, `update` a wrong or vague one, `remove` one that misleads. Write \
rules as "When <situation>, <action>", general enough for tasks that you have not seen: your edits \
are tested on other runs. Never include a person's name, contact details, ids or secrets, and \
learn nothing from outages. Do not repeat what is under `refused`, and heed the reasons there.
"""


class Score(NamedTuple):
    chance: float
    gap: str


class RunScore(Shape):
    run: str
    gap: str = ""
    chance: float


class Scores(Shape):
    scores: list[RunScore]


class Edit(Shape):
    action: Annotated[Literal["add", "update", "remove"], AnyCase]
    rule_id: str = ""
    section: Annotated[Section, AnyCase] = "pitfalls"
    text: str = ""
    problem: str = ""


class Mutation(Shape):
    edits: list[Edit]


def _runs_shown(runs: Mapping[str, Run]) -> list[dict[str, object]]:
    return [
        {"id": label, "reward": run.reward} | run_shown(run, max_chars=RUN_CHARS)
        for label, run in runs.items()
    ]


def skill_score(skill: Document, runs: Sequence[Run], *, agent_id: str) -> dict[str, Score]:
    """By run id. Raises ModelFailed if one is left out: a mean of the rest would mislead."""
    scores: dict[str, Score] = {}
    for start in range(0, len(runs), _RUNS_PER_CALL):
        shown = labelled(runs[start : start + _RUNS_PER_CALL])
        answer = model_ask(
            purpose="judge_skill",
            agent_id=agent_id,
            system=SCORE_SYSTEM,
            prompt=as_prompt(
                runs=_runs_shown(shown), skill=skill_shown(skill, max_chars=SKILL_CHARS)
            ),
            schema=Scores,
        )
        given = {each.run: each for each in answer.scores if 0 <= each.chance <= 1}
        if not given.keys() >= shown.keys():
            raise ModelFailed("the model did not score every run from 0 to 1")
        scores |= {run.id: Score(given[n].chance, given[n].gap[:500]) for n, run in shown.items()}
    return scores


def skill_mutate(
    skill: Document,
    runs: Sequence[Run],
    scores: Mapping[str, Score],
    *,
    refused: Sequence[Refused],
    max_edits: int,
    agent_id: str,
) -> list[Lesson]:
    """Edits that name a rule that was not shown are left out."""
    shown, rules = labelled(runs), skill_shown(skill, max_chars=SKILL_CHARS)
    answer = model_ask(
        purpose="evolve",
        agent_id=agent_id,
        system=MUTATE_SYSTEM,
        prompt=as_prompt(
            refused=refused_shown(refused),
            runs=_runs_shown(shown),
            notes={label: scores[run.id].gap for label, run in shown.items()},
            skill=rules,
            max_edits=max_edits,
        ),
        schema=Mutation,
    )
    rule_ids = {rule["id"] for rule in rules["rules"]}
    return [
        Lesson(
            skill=skill.name,
            content=edit.text,
            run_ids=tuple(run.id for run in runs),
            action=edit.action,
            rule_id=edit.rule_id,
            section=edit.section,
            reason=edit.problem,
        )
        for edit in answer.edits[:max_edits]
        if edit.action == "add" or edit.rule_id in rule_ids
    ]
