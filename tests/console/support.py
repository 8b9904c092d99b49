"""A person in the console, through Django's test client."""

from django.db import transaction
from django.test import Client

from accounts.actors import Actor
from accounts.agents import agent_lock
from accounts.tenancy import tenant_scope
from accounts.users import sign_in_link, user_grant
from governance.approval import changeset_submit
from governance.changesets import changeset_draft, changeset_propose
from myelinate.core.ids import new_rule_id
from tests.support.api import TENANT

QUEUE = "/admin/governance/changeset/"


def link_for(name, *scopes, tenant=TENANT, base_url="", **options):
    user = user_grant(username=name, scopes=scopes, actor=Actor("test", tenant), **options)
    return sign_in_link(user=user, tenant=tenant, base_url=base_url)


class Member:
    def __init__(self, name, *scopes, **options):
        self.client = Client()
        assert self.client.get(link_for(name, *scopes, **options)).status_code == 302

    def see(self, path, *, expect=200, **query):
        response = self.client.get(path, query_params=query or None)
        assert response.status_code == expect, path
        return response.getvalue().decode()

    def do(self, path, action, *, expect=200, **fields):
        """Press a button, and return the page that follows."""
        response = self.client.post(path, {"do": action, **fields}, follow=True)
        assert response.status_code == expect, response.content
        return response.getvalue().decode()


def add(content, section="steps"):
    return {"type": "add", "new_id": new_rule_id(), "section": section, "content": content}


def propose(skill, *ops, agent_id="default", tenant=TENANT, runs=(), source="reflection", **fields):
    """The id of a learned changeset, which waits since no lesson supports it."""
    actor = Actor("system:reflection", tenant)
    with tenant_scope(tenant), transaction.atomic():
        agent_lock(agent_id)
        ops = [{"skill": skill, **op} for op in ops]
        changeset = changeset_draft(agent_id=agent_id, ops=ops, source=source, **fields)
        changeset_propose(changeset, episode_ids=runs, actor=actor)
        changeset_submit(changeset, actor=actor)
    return changeset.id
