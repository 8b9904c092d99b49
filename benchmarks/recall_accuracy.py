"""Measures what recall finds, and what it serves when nothing fits.

    python -m benchmarks.recall_accuracy DATA [--speed]

DATA holds JSON Lines files:

    skills/skills.jsonl      {name, skill_md}
    skills/queries.jsonl     {query, relevant: [name]}; an empty list means that no skill fits
    memories/memories.jsonl  {user_id, key, content}
    memories/queries.jsonl   {user_id, query, relevant: [key]}

Every figure counts only what is served under the default settings. The embedder is the one that
the `MYELINATE_EMBEDDINGS_` variables name, if any. In brackets are the figures for the odd and the
even queries: the constants for meaning were chosen on the odd ones.
"""

import argparse
import json
import os
import random
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from statistics import mean, median
from typing import Any

from memories.ranking import MemoryRanker
from myelinate.core.config import config_read
from myelinate.core.embedders import embedder_open
from myelinate.core.meaning import Space
from myelinate.core.search import Meaning, Query
from skills.document import Document
from skills.ranking import SkillRanker, texts_to_embed
from skills.skillmd import skillmd_parse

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


@cache
def space() -> Space | None:
    settings = config_read(os.environ)
    return Space(embedder_open(settings)) if settings.has_embedder else None


@cache
def meaning_of(*texts: str) -> Meaning:
    return space().of_items([texts])[0]


@cache
def query_of(text: str) -> Query:
    query = Query(text)
    query.meaning = space() and space().of_query(text, seconds=30)
    return query


def skill_put(ranker: SkillRanker, key: str, skill: Document) -> None:
    body = "\n".join(skill.injected_texts())
    ranker.put(key, name=skill.name, description=skill.description, body=body)
    if space():
        ranker.set_meaning(key, meaning_of(*texts_to_embed(skill)))


def memory_put(ranker: MemoryRanker, key: str, memory: Row) -> None:
    ranker.put(key, memory["content"])
    if space():
        ranker.set_meaning(key, meaning_of(memory["content"]))


def figure(results: list[tuple[int, float]]) -> str:
    """Each result comes with its query's number, from 1."""
    odd, even = (mean(value for n, value in results if n % 2 == half) for half in (1, 0))
    return f"{mean(value for _, value in results):.3f} ({odd:.3f}, {even:.3f})"


def library(skills: list[Document]) -> SkillRanker:
    ranker = SkillRanker()
    for skill in skills:
        skill_put(ranker, skill.name, skill)
    return ranker


def served(ranker: SkillRanker, query: Query) -> list[str]:
    return [hit.key for hit in ranker.rank(query, serve=3, index=10, min_score=MIN_SCORE)[0]]


def skill_accuracy(title: str, libraries: list[list[Document]], rows: list[Row]) -> None:
    hard = Path(__file__).with_name("no_match_queries.txt").read_text(encoding="utf-8")
    unrelated = {
        "unrelated served": [query_of(row["query"]) for row in rows if not row["relevant"]],
        "technical unrelated served": [query_of(line) for line in hard.splitlines()[1:]],
    }
    labelled = [
        (query_of(row["query"]), query_of(row["query"] + LOG), set(row["relevant"]))
        for row in rows
        if row["relevant"]
    ]
    results: dict[str, list[tuple[int, float]]] = defaultdict(list)
    for skills in libraries:
        ranker, names = library(skills), {skill.name for skill in skills}
        for n, (query, with_log, labels) in enumerate(labelled, 1):
            if relevant := labels & names:
                found = served(ranker, query)
                results["hit@1"].append((n, bool(relevant.intersection(found[:1]))))
                results["recall@3"].append((n, len(relevant.intersection(found)) / len(relevant)))
                found = served(ranker, with_log)
                results["with a log"].append((n, len(relevant.intersection(found)) / len(relevant)))
        for name, queries in unrelated.items():
            results[name] += enumerate((bool(served(ranker, query)) for query in queries), 1)
    print(f"{title}:", *(f"{name} {figure(each)}" for name, each in results.items()), sep="\n  ")


def small_libraries(skills: list[Document], rows: list[Row], size: int) -> list[list[Document]]:
    """Random libraries, each with at least one skill that some query asks for."""
    chance = random.Random(size)
    labels = {name for row in rows for name in row["relevant"]}
    wanted = chance.choices([skill for skill in skills if skill.name in labels], k=60)
    return [
        [skill, *chance.sample([other for other in skills if other is not skill], size - 1)]
        for skill in wanted
    ]


def memory_accuracy(memories: list[Row], rows: list[Row]) -> None:
    rankers: dict[str, MemoryRanker] = defaultdict(MemoryRanker)
    for number, memory in enumerate(memories):
        memory_put(rankers[memory["user_id"]], str(number), memory)
    recalls = []
    for row in rows:
        hits = rankers[row["user_id"]].rank(query_of(row["query"]), limit=8, min_score=MIN_SCORE)
        found, relevant = {memories[int(hit.key)]["key"] for hit in hits}, set(row["relevant"])
        recalls.append(len(found & relevant) / len(relevant))
    print(f"memories: recall@8 {figure(list(enumerate(recalls, 1)))}")


def report_speed(title: str, started: float, nbytes: int, rank: Callable, rows: list[Row]) -> None:
    built = time.process_time() - started
    times = []
    for query in [query_of(row["query"]) for row in rows]:
        started = time.process_time()
        rank(query, min_score=MIN_SCORE)
        times.append((time.process_time() - started) * 1000)
    print(
        f"{title}: built in {built:.2f} s, about {nbytes / 1e6:.1f} MB, "
        f"rank median {median(times):.2f} ms, slowest {max(times):.2f} ms (CPU time)"
    )


def embedding_speed(title: str, rows: list[Row]) -> None:
    times = []
    for row in rows:
        started = time.perf_counter()
        query_of(row["query"])
        times.append((time.perf_counter() - started) * 1000)
    print(f"{title}: read and embedded in {median(times):.1f} ms, slowest {max(times):.1f} ms")


def skill_speed(skills: list[Document], rows: list[Row], size: int) -> None:
    started, ranker = time.process_time(), SkillRanker()
    for number, skill in zip(range(size), cycle(skills)):
        skill_put(ranker, str(number), skill)
    rank = partial(ranker.rank, serve=3, index=10)
    labelled = [row for row in rows if row["relevant"]]
    report_speed(f"{size} skills", started, ranker.nbytes, rank, labelled)


def memory_speed(memories: list[Row], rows: list[Row], size: int) -> None:
    started, ranker = time.process_time(), MemoryRanker()
    for number, memory in zip(range(size), cycle(memories)):
        memory_put(ranker, str(number), memory)
    report_speed(f"{size} memories", started, ranker.nbytes, partial(ranker.rank, limit=8), rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--speed", action="store_true", help="time copies of the data instead")
    options = parser.parse_args()
    skills = [skillmd_parse(row["skill_md"]) for row in read(options.data / "skills/skills.jsonl")]
    skill_queries = read(options.data / "skills/queries.jsonl")
    memories = read(options.data / "memories/memories.jsonl")
    memory_queries = read(options.data / "memories/queries.jsonl")
    if options.speed:
        if space():
            embedding_speed("skill queries", [row for row in skill_queries if row["relevant"]])
            embedding_speed("memory queries", memory_queries)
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
