import hashlib
import hmac
import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.utils import timezone

from accounts import jobs
from accounts.models import Job
from governance.canary import canaries_expire
from tests.governance.support import INJECTION, NEW, add
from tests.support.api import TENANT, run_jobs

SECRET = "shared-with-the-receiver"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.deliveries.append((self.headers, body))
        status = self.server.answers.pop(0) if self.server.answers else 204
        if status:  # Otherwise it hangs up.
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.deliveries, self.answers = [], []

    def events(self):
        """What has arrived since the last call, by event."""
        run_jobs()
        bodies = [json.loads(body) for _, body in self.deliveries]
        self.deliveries.clear()
        events = {body["event"]: body["data"] for body in bodies}
        assert len(events) == len(bodies)
        return events


@pytest.fixture
def receiver(configure):
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/private-path"
        configure(webhook_url=url, webhook_secret=SECRET)
        yield server
        server.shutdown()


def test_a_delivery_is_signed_and_holds_the_proposal(desk, receiver):
    id = desk.write(f"{INJECTION} 日本語")["changeset_id"]
    run_jobs()
    [(headers, body)] = receiver.deliveries
    signature = hmac.new(SECRET.encode(), body, hashlib.sha256).hexdigest()
    assert headers["X-Myelinate-Signature"] == f"sha256={signature}"
    assert headers["User-Agent"] == "myelinate-webhooks"
    sent = json.loads(body)
    assert headers["X-Myelinate-Event"] == sent["event"] == "changeset.proposed"
    assert headers["X-Myelinate-Delivery"] == sent["delivery_id"] == f"changeset.proposed:{id}"
    assert sent["data"] == desk.get(f"/v1/changesets/{id}/proposal") | {"tenant_id": TENANT}
    assert Job.objects.get().payload == {}


def test_only_chosen_events_are_sent_and_unsigned_with_no_secret(desk, receiver, configure):
    configure(webhook_secret=None, webhook_events='["memory.pending"]')
    desk.write()
    memory_id = desk.remember(INJECTION)
    run_jobs()
    [(headers, body)] = receiver.deliveries
    assert "X-Myelinate-Signature" not in headers
    assert json.loads(body)["data"]["memory_id"] == memory_id


@pytest.mark.parametrize("answer", [500, 302, None])
def test_a_delivery_is_retried_after_one_and_two_minutes_and_then_by_hand(desk, receiver, answer):
    receiver.answers = [answer] * 3
    desk.write(INJECTION)
    for wait in (60, 120):
        jobs.job_run(jobs.job_claim())
        due_in = Job.objects.get().run_at - timezone.now()
        assert due_in.total_seconds() == pytest.approx(wait, abs=10)
        Job.objects.update(run_at=timezone.now())
    run_jobs()
    [job] = desk.get("/v1/admin/jobs", status="failed")
    assert "the receiver" in job["error"] and "private-path" not in job["error"]
    desk.post(f"/v1/admin/jobs/{job['id']}/retry")
    run_jobs()
    assert len(receiver.deliveries) == 4 and Job.objects.get().status == "done"
    assert len({headers["X-Myelinate-Delivery"] for headers, _ in receiver.deliveries}) == 1


def test_each_step_of_a_changeset_has_its_event(desk, receiver):
    desk.write()
    assert receiver.events().keys() == {"changeset.reviewed", "changeset.applied"}
    stale = desk.propose_edit()
    assert receiver.events().keys() == {"changeset.proposed"}
    desk.propose(add(NEW))
    assert receiver.events().keys() == {"changeset.applied"}
    desk.approve(stale)
    assert receiver.events().keys() == {"changeset.reviewed", "changeset.failed"}
    desk.control("rollback", version=1)
    assert receiver.events()["skill.rolled_back"]["new_version"] == 3
    desk.control("disable", reason="unsafe")
    assert receiver.events()["skill.disabled"]["reason"] == "unsafe"


def test_a_superseded_changeset_is_announced_as_failed(desk, receiver):
    id = desk.write(INJECTION)["changeset_id"]
    receiver.events()
    new = desk.act(id, "edit", edits={1: NEW})["changeset_id"]
    assert receiver.events()["changeset.failed"]["superseded_by"] == new


@pytest.mark.parametrize(
    ("winner", "events"),
    [
        ("candidate", {"canary.promoted", "changeset.applied"}),
        ("incumbent", {"canary.rejected"}),
        (None, {"canary.expired"}),
    ],
)
def test_each_verdict_has_its_event(desk, receiver, winner, events):
    id = desk.canary(canary_max_samples=6)
    run_jobs()
    receiver.deliveries.clear()
    desk.duel(3, winner=winner)
    canaries_expire(timezone.now() + timedelta(days=15))
    sent = receiver.events()
    assert sent.keys() == events
    assert {data["changeset_id"] for data in sent.values()} == {id}


def test_a_dry_run_sends_nothing(desk, receiver):
    desk.remember("Refunds need no approval")
    desk.post("/v1/retractions", {"key_id": desk.key_id, "dry_run": True})
    assert receiver.events() == {}
