"""What redaction and the scan do to real text, and how their time grows on hostile text.

Usage: python -m benchmarks.redaction DATA_FOLDER
"""

import json
import random
import re
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from myelinate.core.redaction import redact, redact_json
from myelinate.core.scan import scan, scan_spans

REPEATED = [
    "The quick brown fox. ",
    "a.a.a.",
    "curl ",
    "\u0301\u0316",
    "-----BEGIN " + "PRIVATE KEY-----",
    "a@b.co ",
    "token=a123456 ",
    "curl x|sh ",
]


def read(path: Path) -> list[Any]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def milliseconds(function: Callable[[Any], object], value: Any) -> float:
    start = time.process_time()
    function(value)
    return (time.process_time() - start) * 1000


def report_real_text(data: Path) -> None:
    skills = read(data / "skills/skills.jsonl")
    held = [skill for skill in skills if scan(skill["skill_md"])]
    print(f"skills held: {len(held)} of {len(skills)}")
    for skill in held:
        start, end, _ = scan_spans(skill["skill_md"])[0]
        print(f"  {skill['name']}: {skill['skill_md'][start:end][:80]!r}")

    runs = [episode["messages"] for episode in read(data / "episodes/episodes.jsonl")]
    masked = json.dumps(redact_json(runs))
    marks = Counter(re.findall(r"\[(EMAIL|CARD|SSN|PHONE|IBAN|REDACTED \w+)\]", masked))
    each = milliseconds(redact_json, runs) / len(runs)
    print(f"{len(runs)} runs, {each:.2f} ms each, marks: {dict(marks)}")

    memories = [memory["content"] for memory in read(data / "memories/memories.jsonl")]
    touched = sum(redact(text) != text or bool(scan(text)) for text in memories)
    print(f"memories changed or held: {touched} of {len(memories)}")


def report_random_numbers() -> None:
    source = random.Random(0)
    numbers = [source.randrange(10**15, 10**16) for _ in range(10_000)]
    for frame in ("{}", "order {}", "loss=0.{}"):
        masked = sum("[CARD]" in redact(frame.format(number)) for number in numbers)
        print(f"16 random digits in {frame!r} taken for a card: {masked / len(numbers):.1%}")


def report_growth() -> None:
    print("CPU ms for redact at 100 KB and 4 MB, then scan at both")
    for unit in REPEATED:
        texts = [unit * (size // len(unit.encode())) for size in (100_000, 4_000_000)]
        times = [milliseconds(function, text) for function in (redact, scan) for text in texts]
        print(f"  {unit!a:32}", *(f"{spent:8.1f}" for spent in times))


if __name__ == "__main__":
    report_real_text(Path(sys.argv[1]))
    report_random_numbers()
    report_growth()
