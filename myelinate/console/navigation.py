"""The sidebar."""

from typing import Any

from accounts.actors import Actor
from accounts.models import Job
from governance.models import Changeset
from memories.models import Memory

_GROUPS = {
    ("Review", "review"): [
        ("Changesets", "difference", "governance/changeset"),
        ("Memories", "neurology", "memories/memory"),
        ("Canaries", "experiment", "governance/experiment"),
    ],
    ("Explore", "review"): [
        ("Agents", "smart_toy", "accounts/agent"),
        ("Skills", "menu_book", "skills/skill"),
        ("Episodes", "forum", "episodes/episode"),
        ("Playground", "manage_search", "playground"),
    ],
    ("Administer", "admin"): [
        ("API keys", "key", "accounts/apikey"),
        ("Members", "group", "accounts/membership"),
        ("Policy", "policy", "policy"),
        ("Privacy", "shield_person", "privacy"),
        ("Audit log", "receipt_long", "accounts/auditentry"),
        ("Usage", "bar_chart", "usage"),
        ("Jobs", "manufacturing", "accounts/job"),
    ],
}


def waiting_counts(actor: Actor) -> dict[str, int]:
    """What waits for this person, by the title of its page."""
    counts = {}
    if "review" in actor.scopes:
        counts["Changesets"] = Changeset.objects.filter(status=Changeset.Status.PENDING).count()
        held = Memory.objects.filter(status=Memory.Status.PENDING, invalid_at=None)
        counts["Memories"] = held.count()
    if "admin" in actor.scopes:
        counts["Jobs"] = Job.objects.filter(status=Job.Status.FAILED).count()
    return counts


def navigation(actor: Actor, path: str) -> dict[str, Any]:
    counts = waiting_counts(actor)
    home = {"title": "Home", "icon": "home", "url": "/admin/", "is_active": path == "/admin/"}
    groups: dict[str, list[dict[str, Any]]] = {"": [home]}
    for (heading, scope), pages in _GROUPS.items():
        if scope in actor.scopes:
            groups[heading] = [
                {
                    "title": title,
                    "icon": icon,
                    "url": f"/admin/{place}/",
                    "is_active": path.startswith(f"/admin/{place}/"),
                    "count": counts.get(title),
                }
                for title, icon, place in pages
            ]
    return {"groups": groups, "counts": counts}
