"""Times OTLP exports and MCP calls against a real server, and weighs its worker process.

python -m benchmarks.connections [--database-url postgresql://...]
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

from tests.support.server import Deployment, new_database
from tests.traces import support as otlp

TRACES = 50
ROUNDS = 30


def export_of_new_traces():
    """Each has an agent span, two model spans and a tool span, with a few sentences in each."""
    spans = []
    for number in range(TRACES):
        trace = otlp.new_trace()
        question = f"Refund order {number}. It arrived broken, and I have sent it back. " * 3
        answer = f"Order {number} is refunded. The money will be with you in three days. " * 3
        labels = {"gen_ai.agent.name": "support", "myelinate.outcome": "success"}
        spans += [
            otlp.model_span(question, "I will look it up.", trace=trace),
            otlp.tool_span(trace=trace),
            otlp.model_span(question, answer, at=(50, 90), trace=trace),
            otlp.agent_span(question, answer, labels, trace=trace),
        ]
    return otlp.export_of(spans)


def worker_of(server):
    pid = server.process.pid
    return Path("/proc", Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])


def cpu_seconds(worker):
    """Time on a core, which a busy machine distorts less than it does the clock."""
    fields = (worker / "stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(worker):
    return int((worker / "status").read_text().partition("VmRSS:")[2].split()[0]) // 1024


def measure(name, api, path, content_type, bodies, worker):
    def timed(body):
        started = time.perf_counter()
        headers = {"Content-Type": content_type, "Accept": "application/json"}
        api.post(path, content=body, headers=headers).raise_for_status()
        return 1000 * (time.perf_counter() - started)

    first, used = timed(bodies[0]), cpu_seconds(worker)
    times = [timed(body) for body in bodies[1:]]
    on_core = 1000 * (cpu_seconds(worker) - used) / len(times)
    median = statistics.median(times)
    print(f"{name}: median {median:.1f} ms, {on_core:.1f} ms on a core, the first {first:.0f} ms")


def run(server):
    with server.client(server.mint("learn")) as api:
        worker = worker_of(server)
        binary = [export_of_new_traces().SerializeToString() for _ in range(ROUNDS)]
        text = [otlp.as_json(export_of_new_traces()) for _ in range(ROUNDS)]
        for name, content_type, bodies in (
            ("protobuf", otlp.PROTOBUF, binary),
            ("protobuf, sent again", otlp.PROTOBUF, binary),
            ("JSON", "application/json", text),
        ):
            measure(f"{TRACES} traces, {name}", api, "/v1/traces", content_type, bodies, worker)
        print(f"worker before MCP: {megabytes(worker)} MB")
        call = (
            '{"jsonrpc": "2.0", "id": 1, "method": "tools/call",'
            ' "params": {"name": "recall", "arguments": {"query": "refund an order"}}}'
        )
        measure("MCP recall", api, "/mcp", "application/json", [call] * 10 * ROUNDS, worker)
        print(f"worker after MCP: {megabytes(worker)} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database-url", help="A PostgreSQL server. Without it, SQLite.")
    with (
        tempfile.TemporaryDirectory() as folder,
        new_database(parser.parse_args().database_url) as url,
    ):
        deployment = Deployment(folder, database_url=url, worker_enabled=False)
        try:
            run(deployment.serve())
        finally:
            deployment.stop()
