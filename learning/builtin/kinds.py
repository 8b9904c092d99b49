"""Groups runs by kind of task, and finds or names the skill for each kind."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from learning.builtin.findings import Finding
from learning.builtin.topics import Topic, key_words, skill_description, skill_name
from learning.builtin.topics import weight as word_weight
from learning.contract import Library
from myelinate.core.search import Query
from myelinate.core.words import terms
from skills.document import Document
from skills.ranking import SkillRanker

MIN_SCORE = 0.12


def kinds_of(topics: Mapping[str, Topic], findings: Sequence[Finding]) -> Iterator[list[str]]:
    """Lists of run ids. Runs of one kind share a word and are linked by common complaints.

    A word alone would join "a commit message for billing" to "a migration for billing", and a
    complaint alone would join all tasks that one linter checks.
    """
    shown = defaultdict(list)
    for finding in findings:
        if len(run_ids := finding.run_ids & topics.keys()) >= 2:
            for run_id in run_ids:
                shown[run_id].append(finding)
    holders = defaultdict(list)
    for run_id, topic in topics.items():
        for term in topic:
            holders[term].append(run_id)
    candidates = [
        (sum(word_weight(term, topics[run_id][term]) for run_id in linked), linked)
        for term, run_ids in holders.items()
        for linked in _linked(run_ids, shown)
    ]
    left = dict.fromkeys(topics)
    for _, linked in sorted(candidates, key=lambda candidate: -candidate[0]):
        if len(kind := [run_id for run_id in linked if run_id in left]) >= 2:
            yield kind
            for run_id in kind:
                del left[run_id]
    yield from ([run_id] for run_id in left)


def _linked(run_ids: list[str], shown: Mapping[str, list[Finding]]) -> Iterator[list[str]]:
    left = set(run_ids)
    for first in run_ids:
        if first in left:
            left.remove(first)
            group, followed = [first], set()
            for run_id in group:
                for finding in shown.get(run_id, ()):
                    if left and finding not in followed:
                        followed.add(finding)
                        reached = (left & finding.verified) | (left & finding.corrected)
                        left -= reached
                        group += reached
            members = set(group)
            yield [run_id for run_id in run_ids if run_id in members]


class Shelf:
    """The skills that learning may add to: live, waiting, or named during this reflection."""

    def __init__(self, library: Library, tasks: Mapping[str, str]) -> None:
        self._tasks = tasks
        self._reserved = {skill.name for skill in library.read_only}
        self._ranker = SkillRanker()
        self._queries: dict[str, Query] = {}
        self._names: dict[str, set[str]] = {}
        self._heads: dict[str, set[str]] = {}
        self.descriptions: dict[str, str] = {}
        for skill in (*library.skills, *library.waiting):
            if skill.name not in self._reserved and skill.name not in self.descriptions:
                self._put(skill)

    def covering(self, run_id: str, topic: Topic) -> list[str]:
        """The skills that the run's task recalls, or whose whole name it holds.

        A long task can miss the skill that is named after it, and a second skill of nearly the
        same name would not help.
        """
        if run_id not in self._queries:
            self._queries[run_id] = Query(self._tasks[run_id])
        served, _ = self._ranker.rank(self._queries[run_id], serve=3, index=0, min_score=MIN_SCORE)
        named = [name for name, words in self._names.items() if words and words <= topic.keys()]
        return list(dict.fromkeys([*(hit.key for hit in served), *named]))

    def skill_for(self, topics: Mapping[str, Topic]) -> str:
        """The skill that covers these runs' kind of task, named now if there is none."""
        words = key_words(list(topics.values()))
        leading = set(list(words)[:3])
        votes = Counter(name for run_id in topics for name in self.covering(run_id, topics[run_id]))
        for name, count in votes.most_common():
            shared = leading & self._heads[name]
            is_named_so = bool(self._names[name]) and leading >= self._names[name]
            if 2 * count >= len(topics) and (2 * len(shared) > len(leading) or is_named_so):
                return name
        base = skill_name(words)
        names = (base, *(f"{base}-{number + 2}" for number in range(len(self._reserved))))
        name = next(name for name in names if name not in self._reserved)
        if name not in self.descriptions:
            self._put(Document(name, skill_description(words)))
        return name

    def _put(self, skill: Document) -> None:
        body = "\n".join(f"{rule.content} {' '.join(rule.keywords)}" for rule in skill.rules)
        self._ranker.put(skill.name, name=skill.name, description=skill.description, body=body)
        self._names[skill.name] = set(terms(skill.name))
        self._heads[skill.name] = set(terms(f"{skill.name} {skill.description}"))
        self.descriptions[skill.name] = skill.description
