"""Stands in for governance and recall, so that the learner can be tested without a database."""

from dataclasses import replace

from learning.builtin import reflect
from learning.contract import Library, Run
from myelinate.core.search import Query
from skills.document import Document, Rule
from skills.ranking import SkillRanker


def failures(*pairs):
    return [Run(f"r{n}", task, 0, verifier_details=text) for n, (task, text) in enumerate(pairs)]


def learn(runs, library=None, max_lessons=50):
    return reflect(runs, library or Library(), max_lessons=max_lessons).lessons


def applied(lessons, skills=()):
    by_name = {skill.name: skill for skill in skills}
    for lesson in lessons:
        skill = by_name.get(lesson.skill, Document(lesson.skill, lesson.description))
        if all(rule.content != lesson.content for rule in skill.rules):
            rule_id = f"b-{len(skill.rules)}"
            rule = Rule(rule_id, lesson.section, lesson.content, lesson.issue, lesson.keywords)
            by_name[skill.name] = replace(skill, rules=(*skill.rules, rule))
    return tuple(by_name.values())


def recalled(skills, task):
    ranker = SkillRanker()
    for skill in skills:
        body = "\n".join(f"{rule.content} {' '.join(rule.keywords)}" for rule in skill.rules)
        ranker.put(skill.name, name=skill.name, description=skill.description, body=body)
    served, _ = ranker.rank(Query(task), serve=3, index=10, min_score=0.12)
    return [hit.key for hit in served]


def instructions(skills, task):
    names = recalled(skills, task)
    return "\n".join(rule.content for s in skills if s.name in names for rule in s.rules)
