"""How much of real SKILL.md files survives import, storage and export.

Usage: python -m benchmarks.skillmd_fidelity DATA_DIR   (reads DATA_DIR/skills/skills.jsonl)
"""

import argparse
import json
import re
import statistics
import time
from collections import Counter
from pathlib import Path
from typing import Any

import yaml
from markdown_it import MarkdownIt

from governance.ops import document_authored, ops_apply, ops_between
from skills.document import Document
from skills.prompt import SkillPrompt
from skills.skillmd import BrokenSkillFile, skillmd_parse, skillmd_render

MAX_CHARS = 200_000
MARKDOWN = MarkdownIt("commonmark").enable("table")
FRONT_MATTER = re.compile(r"---\n(.*?\n)---[ \t]*\n", re.DOTALL)


def features(markdown: str) -> dict[str, list[Any]]:
    """What a reader of the file sees, found without the importer."""
    match = FRONT_MATTER.match(markdown)
    assert match
    front, body = yaml.safe_load(match[1]), markdown[match.end() :]
    env: dict[str, Any] = {}
    tokens = MARKDOWN.parse(body, env)
    entries = []
    for key, value in front.items():
        if key == "metadata":
            entries += [(key, *entry) for entry in (value or {}).items()]
        else:
            entries.append((key, value.strip() if key == "description" else value))
    return {
        "words": re.findall(r"\w+", markdown),
        "code blocks": [t.content.rstrip() for t in tokens if t.type in ("fence", "code_block")],
        "headings": [
            (token.tag, tokens[index + 1].content.split())
            for index, token in enumerate(tokens)
            if token.type == "heading_open"
        ],
        "link definitions": list(env.get("references", {})),
        "front-matter entries": entries,
    }


def kept_in_order(original: list[Any], exported: list[Any]) -> int:
    """A lower bound: an item that the export lacks is skipped, and the rest must be in order."""
    count = position = 0
    for item in original:
        try:
            position = exported.index(item, position) + 1
        except ValueError:
            continue
        count += 1
    return count


def no_change_checks(stored: Document, source: str) -> dict[str, bool]:
    bullets = [{"section": rule.section, "content": rule.content} for rule in stored.rules]
    wanted = {
        "the same file": skillmd_parse(source),
        "its export": skillmd_parse(skillmd_render(stored, version=2)),
        "its export without ids": skillmd_parse(skillmd_render(stored, version=2, rule_ids=False)),
        "its own bullets": document_authored(
            stored,
            name=stored.name,
            description=stored.description,
            bullets=bullets,
            body=None,
            tags=None,
        ),
    }
    return {f"files unchanged by {k}": not ops_between(stored, v) for k, v in wanted.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    with (parser.parse_args().data / "skills" / "skills.jsonl").open(encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if len(row["skill_md"]) <= MAX_CHARS]

    kept: Counter[str] = Counter()
    total: Counter[str] = Counter()
    seconds: dict[str, list[float]] = {"import": [], "prompt build": [], "prompt fit": []}
    for row in rows:
        source = row["skill_md"]
        total["files imported"] += 1
        started = time.perf_counter()
        try:
            ops = ops_between(None, skillmd_parse(source))
        except BrokenSkillFile as error:
            print(f"{row['name']}: {error}")
            continue
        applied = ops_apply(None, json.loads(json.dumps(ops)))
        stored = Document.from_json(json.loads(json.dumps(applied.to_json(), sort_keys=True)))
        imported = time.perf_counter()
        prompt = SkillPrompt(stored)
        built = time.perf_counter()
        prompt.fit(max_chars=8000, max_rules=40)
        seconds["prompt fit"].append(time.perf_counter() - built)
        seconds["prompt build"].append(built - imported)
        seconds["import"].append(imported - started)
        kept["files imported"] += 1

        exported = features(skillmd_render(stored, version=1))
        scores = {
            label: (kept_in_order(items, exported[label]), len(items))
            for label, items in features(source).items()
        }
        scores |= {label: (same, 1) for label, same in no_change_checks(stored, source).items()}
        for label, (found, expected) in scores.items():
            kept[label] += found
            total[label] += expected
            if found < expected:
                print(f"{row['name']}: {label}: {found:d} of {expected}")

    for label, expected in (+total).items():
        print(f"{label}: {kept[label]:,} of {expected:,} ({kept[label] / expected:.3%})")
    for label, times in seconds.items():
        print(
            f"{label}: median {statistics.median(times) * 1e3:.3f} ms, max {max(times) * 1e3:.3f}"
        )


if __name__ == "__main__":
    main()
