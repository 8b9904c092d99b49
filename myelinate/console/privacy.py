"""What is held on one end user: see it, export it, erase it."""

from django.http import FileResponse

from accounts.privacy import user_erase, user_export
from episodes.models import Episode
from memories.models import Memory, Profile
from myelinate.console.pages import Context, fields_read, page
from myelinate.console.site import Request
from myelinate.core.errors import Refusal
from myelinate.core.fields import Scope


def _user_id(request: Request) -> str:
    """It is posted and never put in a message, so that no log or session keeps it."""
    if not (user_id := fields_read(Scope, request.POST).user_id):
        raise Refusal("give the user's id")
    return user_id


def look_up(request: Request) -> Context:
    user_id = _user_id(request)
    held = {
        "Episodes": Episode.objects.filter(user_id=user_id).count(),
        "Memories": Memory.objects.filter(user_id=user_id).count(),
        "Profile cards": Profile.objects.filter(user_id=user_id).count(),
    }
    return {"user_id": user_id, "counts": held}


def export(request: Request) -> FileResponse:
    document = user_export(user_id=_user_id(request), actor=request.actor)
    return FileResponse(document, as_attachment=True, filename="user-export.json")


def erase(request: Request) -> Context:
    return {"erased": user_erase(user_id=_user_id(request), actor=request.actor)}


@page("privacy", scope="admin", actions=[look_up, export, erase])
def privacy_page(request: Request) -> Context:
    return {"title": "Privacy"}
