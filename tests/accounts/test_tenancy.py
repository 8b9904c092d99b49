from functools import partial

import pytest
from django.apps import apps

from accounts.models import ApiKey, AuditEntry
from accounts.tenancy import AgentModel, OutsideTenant, TenantModel, tenant_scope

# These belong to the deployment, not to a tenant.
UNSCOPED = {"accounts.Installation", "accounts.Timer", "accounts.User", "access.Identity"}
OURS = [model for model in apps.get_models() if not model.__module__.startswith("django.")]
SCOPED = [model for model in OURS if model._meta.label not in UNSCOPED]


@pytest.mark.parametrize("model", SCOPED, ids=lambda model: model._meta.label)
def test_every_model_fails_closed(model):
    assert issubclass(model, TenantModel)
    for manager in (model.objects, model._default_manager, model._base_manager):
        with pytest.raises(OutsideTenant):
            manager.all()
        with tenant_scope("acme", ["bot"]):
            where = str(manager.all().query).partition(" WHERE ")[2]
            assert '"tenant_id" = acme' in where
            assert ('"agent_id" IN (bot, *)' in where) == issubclass(model, AgentModel)
    with pytest.raises(OutsideTenant):
        model()
    with tenant_scope("acme"):
        row = model()
    in_bulk = [partial(model.objects.insert, [row]), partial(model.objects.rewrite, [row])]
    for write in (row.save, row.delete, lambda: model.objects.bulk_create([row]), *in_bulk):
        with pytest.raises(OutsideTenant):
            write()
        with tenant_scope("rival"), pytest.raises(OutsideTenant):
            write()


def test_updates_and_deletes_stay_in_the_scope(agent, outsider):
    with tenant_scope("rival"):
        assert ApiKey.objects.update(name="changed") == 1
        assert AuditEntry.objects.all().delete()[0] == 1
    with tenant_scope("acme"):
        assert (ApiKey.objects.get().name, AuditEntry.objects.count()) == ("test", 1)


@pytest.mark.parametrize("tenant", ["", None])
def test_no_scope_stands_for_all_tenants(tenant):
    with pytest.raises(OutsideTenant), tenant_scope(tenant):
        pass


def test_a_request_leaves_no_scope_behind(agent):
    agent.get("/v1/skills/unknown", expect=404)
    with pytest.raises(OutsideTenant):
        ApiKey.objects.all()
