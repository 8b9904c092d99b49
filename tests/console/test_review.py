import pytest

from tests.console.support import QUEUE, add, propose

RULE = "Run the migrations before the deploy starts."


@pytest.fixture
def skill(reviewer):
    reviewer.author("deploys", "Deploy the web service to production.", RULE)
    return reviewer.get("/v1/skills/deploys")


def test_approving_applies_and_goes_on_to_the_next(member, reviewer, skill):
    reviewer.author("refunds", "Refund an order.", "Check the order id before you refund.")
    older = propose("refunds", add("Ask for the receipt before you refund."))
    newer = propose("deploys", add("Drain the queue before you restart a worker."))
    assert newer in member.see(QUEUE)
    page = member.see(f"{QUEUE}{newer}/change/")
    assert "<ins>Drain the queue" in page and "applies at once" in page
    assert "0 of the 2 independent runs" in page

    page = member.do(f"{QUEUE}{newer}/", "approve")

    assert "is applied as version 2" in page and f"/ {older}" in page
    assert reviewer.get(f"/v1/changesets/{newer}")["reviewer"] == "user:ada"
    assert "Drain the queue" in reviewer.recall("deploy the web service")["instructions"]
