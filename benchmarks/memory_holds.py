"""Writes memories through a real server with no model, and counts those that it holds.

python -m benchmarks.memory_holds MEMORIES.jsonl    (lines of {"user_id", "content"})
"""

import json
import sys
import tempfile
from pathlib import Path

from tests.support.server import Deployment

with tempfile.TemporaryDirectory() as folder:
    deployment = Deployment(folder, reflect_debounce_seconds=3600)
    try:
        api = deployment.serve().client()
        rows = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
        for row in rows:
            memory = {"scope": {"user_id": row["user_id"]}, "content": row["content"]}
            api.post("/v1/memories", json=memory).raise_for_status()
        held = api.get("/v1/memories", params={"status": "pending", "limit": 1000}).json()
        print(f"{len(held)} of {len(rows)} held ({len(held) / len(rows):.1%})")
    finally:
        deployment.stop()
