"""Measures what recall finds, and what it serves when nothing fits.

    python -m benchmarks.recall_accuracy DATA [--speed]

DATA holds JSON Lines files:

    skills/skills.jsonl      {name, skill_md}
    skills/queries.jsonl     {query, relevant: [name]}; an empty list means that no skill fits
    memories/memories.jsonl  {user_id, key, content}
    memories/queries.jsonl   {user_id, query, relevant: [key]}

Every figure counts only what is served under the default settings.
"""

import argparse
import json
import random
import re
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import mean, median
from typing import Any

import yaml

from memories.ranking import MemoryRanker
from myelinate.core.search import Query
from skills.ranking import SkillRanker

Row = dict[str, Any]
MIN_SCORE = 0.12
LOG = "".join(
    f"\n2026-03-02T10:{line // 60:02}:{line % 60:02}Z WARN worker-{line % 7} "
    f"upstream connection reset by peer, retrying attempt={line} latency_ms={line * 37}"
    for line in range(500)
)


def read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def skill_fields(row: Row) -> Row:
    _, front, body = re.split(r"(?m)^---\s*$", row["skill_md"], maxsplit=2)
    return {"name": row["name"], "description": yaml.safe_load(front)["description"], "body": body}


def library(skills: list[Row]) -> SkillRanker:
    ranker = SkillRanker()
    for skill in skills:
        ranker.put(skill["name"], **skill)
    return ranker


def served(ranker: SkillRanker, query: Query) -> list[str]:
    return [hit.key for hit in ranker.rank(query, serve=3, index=10, min_score=MIN_SCORE)[0]]


def skill_accuracy(title: str, libraries: list[list[Row]], rows: list[Row]) -> None:
    hard = Path(__file__).with_name("no_match_queries.txt").read_text(encoding="utf-8")
    unrelated = {
        "unrelated served": [Query(row["query"]) for row in rows if not row["relevant"]],
        "technical unrelated served": [Query(line) for line in hard.splitlines()[1:]],
    }
    labelled = [
        (Query(row["query"]), Query(row["query"] + LOG), set(row["relevant"]))
        for row in rows
        if row["relevant"]
    ]
    results: dict[str, list[float]] = defaultdict(list)
    for skills in libraries:
        ranker, names = library(skills), {skill["name"] for skill in skills}
        for query, with_log, labels in labelled:
            if relevant := labels & names:
                found = served(ranker, query)
                results["hit@1"].append(bool(relevant.intersection(found[:1])))
                results["recall@3"].append(len(relevant.intersection(found)) / len(relevant))
                found = served(ranker, with_log)
                results["with a log"].append(len(relevant.intersection(found)) / len(relevant))
        for name, queries in unrelated.items():
            results[name] += [bool(served(ranker, query)) for query in queries]
    print(f"{title}:", ", ".join(f"{name} {mean(each):.3f}" for name, each in results.items()))


def small_libraries(skills: list[Row], rows: list[Row], size: int) -> list[list[Row]]:
    """Random libraries, each with at least one skill that some query asks for."""
    chance = random.Random(size)
    labels = {name for row in rows for name in row["relevant"]}
    wanted = chance.choices([skill for skill in skills if skill["name"] in labels], k=60)
    return [
        [skill, *chance.sample([other for other in skills if other is not skill], size - 1)]
        for skill in wanted
    ]


def memory_accuracy(memories: list[Row], rows: list[Row]) -> None:
    rankers: dict[str, MemoryRanker] = defaultdict(MemoryRanker)
    for number, memory in enumerate(memories):
        rankers[memory["user_id"]].put(str(number), memory["content"])
    recalls = []
    for row in rows:
        hits = rankers[row["user_id"]].rank(Query(row["query"]), limit=8, min_score=MIN_SCORE)
        found, relevant = {memories[int(hit.key)]["key"] for hit in hits}, set(row["relevant"])
        recalls.append(len(found & relevant) / len(relevant))
    print(f"memories: recall@8 {mean(recalls):.3f}")


def report_speed(title: str, started: float, nbytes: int, rank: Callable, rows: list[Row]) -> None:
    built = time.process_time() - started
    times = []
    for query in [Query(row["query"]) for row in rows]:
        started = time.process_time()
        rank(query, min_score=MIN_SCORE)
        times.append((time.process_time() - started) * 1000)
    print(
        f"{title}: built in {built:.2f} s, about {nbytes / 1e6:.1f} MB, "
        f"rank median {median(times):.2f} ms, slowest {max(times):.2f} ms (CPU time)"
    )


def skill_speed(skills: list[Row], rows: list[Row], size: int) -> None:
    started, ranker = time.process_time(), SkillRanker()
    for number, skill in zip(range(size), cycle(skills)):
        ranker.put(str(number), **skill)
    rank = partial(ranker.rank, serve=3, index=10)
    labelled = [row for row in rows if row["relevant"]]
    report_speed(f"{size} skills", started, ranker.nbytes, rank, labelled)


def memory_speed(memories: list[Row], rows: list[Row], size: int) -> None:
    started, ranker = time.process_time(), MemoryRanker()
    for number, memory in zip(range(size), cycle(memories)):
        ranker.put(str(number), memory["content"])
    report_speed(f"{size} memories", started, ranker.nbytes, partial(ranker.rank, limit=8), rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--speed", action="store_true", help="time copies of the data instead")
    options = parser.parse_args()
    skills = [skill_fields(row) for row in read(options.data / "skills/skills.jsonl")]
    skill_queries = read(options.data / "skills/queries.jsonl")
    memories = read(options.data / "memories/memories.jsonl")
    memory_queries = read(options.data / "memories/queries.jsonl")
    if options.speed:
        for size in (len(skills), 20, 1000, 10_000):
            skill_speed(skills, skill_queries, size)
        for size in (1000, 100_000):
            memory_speed(memories, memory_queries, size)
        return
    skill_accuracy(f"all {len(skills)} skills", [skills], skill_queries)
    for size in (1, 5, 20):
        libraries = small_libraries(skills, skill_queries, size)
        skill_accuracy(f"libraries of {size}", libraries, skill_queries)
    memory_accuracy(memories, memory_queries)


if __name__ == "__main__":
    main()
