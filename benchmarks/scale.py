"""Times one server over HTTP at a usual size, and at ten times that.

python -m benchmarks.scale [skills memories ...]
"""

import argparse
import itertools
import json
import statistics
import tempfile
import threading
import time
from contextlib import closing

import httpx
import psycopg

from benchmarks.purge import copy_the_run
from benchmarks.workload import Connection, Text, median_ms, megabytes, worker_of
from tests.operations.services import Postgres
from tests.support.server import BOOTSTRAP_KEY, Deployment, kill


class Site:
    """One worker process, with rate limits and holdout off."""

    def __init__(self, deployment, seed):
        self.deployment, self.text = deployment, Text(seed)
        self.server = deployment.serve()
        self.key = self.server.mint("learn", "review")
        self.api = Connection(self.server.url, self.key)

    def restart(self):
        kill(self.server.process)
        self.server = self.deployment.serve()
        self.api = Connection(self.server.url, self.key)
        self.api.send("GET", "/readyz")

    def database(self):
        return closing(psycopg.connect(self.deployment.settings["database_url"], autocommit=True))

    def recall(self, topics, api=None):
        api = api or self.api
        query = self.text.sentence(12, self.text.random.randrange(topics))
        api.post("/v1/recall", {"scope": {"user_id": "u"}, "query": query})
        return api.seconds

    def call(self, method, path, body=None):
        self.api.send(method, path, body)
        return self.api.seconds

    def load(self, path):
        started = time.perf_counter()
        done = self.deployment.start("import", str(path), "--tenant", "acme")
        assert done.wait() == 0, done.stdout.read()
        return time.perf_counter() - started

    def memory(self):
        return megabytes(worker_of(self.server))


def recalls(site, topics, write):
    site.restart()
    yield "first recall after a start, ms", 1000 * site.recall(topics)
    yield "recall, ms", median_ms(lambda: site.recall(topics))
    yield "write one, ms", median_ms(write, seconds=1)
    yield "first recall after a write, ms", median_ms(lambda: write() and site.recall(topics))
    yield "server, MB", site.memory()


def skills(site, count):
    for number in range(count):
        skill = site.text.skill(number, "default")
        rules = "".join(f"- {rule['content']}\n" for rule in skill["bullets"])
        folder = site.deployment.folder / "skills" / skill["name"]
        folder.mkdir(parents=True)
        front = f"name: {skill['name']}\ndescription: {skill['description']}"
        (folder / "SKILL.md").write_text(f"---\n{front}\n---\n{rules}")
    yield "`myelinate import`, s", site.load(site.deployment.folder / "skills")
    fresh = (site.text.skill(number, "default") for number in itertools.count(count))
    yield from recalls(site, count, lambda: site.call("POST", "/v1/skills", next(fresh)))


def memories(site, count):
    """All are one user's. They are copied in SQL, since the API would take ten minutes."""

    def content():
        return site.text.sentence(14, site.text.random.randrange(count // 10))

    def write():
        return site.call("POST", "/v1/memories", {"scope": {"user_id": "u"}, "content": content()})

    write()
    with site.database() as database:
        first = database.execute("SELECT * FROM memories_memory")
        row = dict(
            zip((column.name for column in first.description), first.fetchone(), strict=True)
        )
        row |= {name: json.dumps(value) for name, value in row.items() if isinstance(value, list)}
        with database.cursor().copy(f"COPY memories_memory ({', '.join(row)}) FROM STDIN") as copy:
            for n in range(count):
                own = {"id": f"mem_{n}", "digest": str(n), "content": content()}
                copy.write_row((row | own).values())
        database.execute("ANALYZE")
    yield from recalls(site, count // 10, write)


def tenants(site, count):
    """Each has 10 skills, and they take turns."""
    api = Connection(site.server.url, BOOTSTRAP_KEY)
    for tenant, number in itertools.product(range(count), range(10)):
        api.headers["X-Tenant-Id"] = f"t{tenant}"
        api.post("/v1/skills", site.text.skill(number, "default"))

    def one_round():
        for tenant in range(count):
            api.headers["X-Tenant-Id"] = f"t{tenant}"
            yield 1000 * site.recall(10, api)

    yield "a tenant's first recall, ms", statistics.median(one_round())
    yield "recall, ms", statistics.median(one_round())
    yield "server, MB", site.memory()


def learners(site, count):
    """Agents each record a failed check five times a second, and the server learns from each."""
    for number in range(100):
        site.api.post("/v1/skills", site.text.skill(number, "default"))
    stop = threading.Event()

    def fail(number):
        api, text = Connection(site.server.url, site.key), Text(number)
        while not stop.wait(0.2):
            topic = text.random.randrange(20)
            details = f"{text.topic(topic)[0]} must come before {text.topic(topic)[1]}"
            verdict = {"passed": False, "details": details}
            run = text.run(f"a{number}", task=text.sentence(6, topic), verification=verdict)
            api.post("/v1/episodes", run)

    site.recall(100)
    threads = [threading.Thread(target=fail, args=[number]) for number in range(count)]
    for thread in threads:
        thread.start()
    times = [time.sleep(0.01) or 1000 * site.recall(100) for _ in range(1000)]
    stop.set()
    for thread in threads:
        thread.join()
    assert json.loads(site.api.send("GET", "/v1/changesets?status=&agent_id=a0"))
    yield "recall, ms", statistics.median(times)
    yield "recall's p99, ms", statistics.quantiles(times, n=100)[-1]


def runs(site, count):
    """A hundredth are imported, with 8 messages each. The rest are short, and copied in SQL."""
    site.api.post("/v1/skills", site.text.skill(0, "default"))
    site.api.post("/v1/episodes", {"task": site.text.sentence(20), "outcome": "success"})
    with site.database() as database:
        copy_the_run(database, count)
        database.execute("ANALYZE")
    path = site.deployment.folder / "runs.jsonl"
    path.write_text("".join(json.dumps(site.text.run("new")) + "\n" for _ in range(count // 100)))
    yield "`myelinate import` of a hundredth, s", site.load(path)
    export = f"/v1/agents/new/export?limit={count // 100}"
    yield "export of a hundredth, ms", median_ms(lambda: site.call("GET", export), least=3)
    yield (
        "record, ms",
        median_ms(lambda: site.call("POST", "/v1/episodes", site.text.run("default"))),
    )
    yield "insights, ms", median_ms(lambda: site.call("GET", "/v1/agents/default/insights"))
    added = site.deployment.command("adduser", "bench", "--tenant", "acme", "--scopes", "review")
    link = added.stdout.split()[-1].partition("/admin/")[2]
    with httpx.Client(base_url=f"{site.server.url}/admin/", trust_env=False, timeout=60) as browser:
        browser.get(link)
        browser.post(link, headers={"X-CSRFToken": browser.cookies["csrftoken"]})
        for name, page in PAGES.items():

            def see(page=page):
                return browser.get(page).raise_for_status().elapsed.total_seconds()

            yield f"console: {name}, ms", median_ms(see, seconds=1, least=3)


PAGES = {
    "home": "",
    "runs": "episodes/episode/",
    "one run": "episodes/episode/ep_1/",
    "a search that finds no run": "episodes/episode/?q=absent",
}
USUAL = {skills: 1000, memories: 10_000, tenants: 100, learners: 1, runs: 100_000}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help=", ".join(each.__name__ for each in USUAL))
    parser.add_argument("--times", type=float, nargs="+", default=[1, 10])
    parser.add_argument("--seed", type=int, default=time.time_ns() % 10_000)
    options = parser.parse_args()
    for scenario, usual in USUAL.items():
        if options.only and scenario.__name__ not in options.only:
            continue
        sizes = [round(usual * times) for times in options.times]
        columns = [measured(scenario, size, options) for size in sizes]
        print(f"\n| {scenario.__name__.capitalize()} |", *(f"{size:,} |" for size in sizes))
        print("|---" * (1 + len(sizes)) + "|")
        for name in columns[0]:
            print(f"| {name} |", *(f"{each[name]:,.1f} |" for each in columns), flush=True)


def measured(scenario, size, options):
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        resting = {"llm_provider": "none", "reflect_debounce_seconds": 20}
        deployment = Deployment(
            folder, database_url=postgres.url, **{} if scenario is learners else resting
        )
        try:
            return dict(scenario(Site(deployment, options.seed), size))
        finally:
            deployment.stop()


if __name__ == "__main__":
    main()
