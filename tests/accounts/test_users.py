"""`adduser` and `adoptkey`."""

from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from accounts.installation import secret_key_matches
from accounts.models import Membership, SignInLink, User
from accounts.users import sign_in_link_redeem
from myelinate.management.commands import adduser as command

pytestmark = pytest.mark.django_db(transaction=True)  # The commands migrate first.


def adduser(*arguments):
    printed = StringIO()
    call_command("adduser", *arguments, stdout=printed, stderr=StringIO())
    return printed.getvalue().strip()


def redeem(link):
    return sign_in_link_redeem(link.split("/")[-2])


def scopes():
    return dict(Membership.all_tenants.values_list("tenant_id", "scopes"))


def test_the_link_is_good_once_and_not_for_long(configure):
    configure(public_url="https://learner.example.com/")
    link, late = adduser("ada", "--tenant", "acme"), adduser("ada", "--tenant", "acme")
    assert link.startswith("https://learner.example.com/admin/link/")
    assert link.split("/")[-2] not in str(list(SignInLink.all_tenants.values()))
    assert redeem(link) == (User.objects.get(), "acme")
    assert redeem(link) is None
    SignInLink.all_tenants.update(expires_at=timezone.now())
    assert redeem(late) is None
    assert not User.objects.get().has_usable_password()


def test_running_it_again_changes_only_what_is_given():
    adduser("ada", "--tenant", "acme", "--scopes", "Admin, review", "--superuser")
    adduser("ada", "--tenant", "acme")
    adduser("ada", "--tenant", "rival")
    assert scopes() == {"acme": ["review", "admin"], "rival": ["review"]}
    assert User.objects.get().is_superuser
    adduser("ada", "--tenant", "acme", "--scopes", "learn")
    assert scopes()["acme"] == ["learn"]


def test_bad_arguments_are_named_and_make_no_user():
    for arguments, words in [
        (["ada", "--tenant", "acme", "--scopes", "root"], "unknown scope"),
        (["ada", "--tenant", ""], "bad tenant id"),
        (["ada", "--tenant", "a\udcff"], "bad tenant id"),
        (["ada lovelace", "--tenant", "acme"], "valid username"),
        (["a\udcff", "--tenant", "acme"], "valid username"),
        (["", "--tenant", "acme"], "blank"),
    ]:
        with pytest.raises(CommandError, match=words):
            adduser(*arguments)
    assert not User.objects.exists()


def test_a_password_must_be_a_good_one(monkeypatch):
    typed = iter(["password", "quiet heron at dawn"])
    monkeypatch.setattr(command, "getpass", lambda: next(typed))
    with pytest.raises(CommandError, match="too common"):
        adduser("ada", "--tenant", "acme", "--password")
    adduser("ada", "--tenant", "acme", "--password")
    assert User.objects.get().check_password("quiet heron at dawn")


def test_a_new_secret_key_is_pointed_out_until_it_is_adopted(settings):
    adduser("ada", "--tenant", "acme")
    settings.SECRET_KEY = "another"
    notes = StringIO()
    call_command("adduser", "ada", "--tenant", "acme", stdout=StringIO(), stderr=notes)
    assert "myelinate adoptkey" in notes.getvalue()
    call_command("adoptkey", stdout=StringIO())
    assert secret_key_matches()
