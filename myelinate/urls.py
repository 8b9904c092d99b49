from django.urls import include, path

from accounts.api.admin_routes import Administration
from accounts.api.base import routes
from episodes.api import Agents, Episodes, Recalls
from governance.api import Changesets, SkillChanges
from learning.api import Learning
from memories.api import Memories
from myelinate import views
from skills.api import Skills

urlpatterns = [
    *routes(
        Recalls,
        Episodes,
        Memories,
        SkillChanges,
        Skills,
        Changesets,
        Agents,
        Learning,
        Administration,
    ),
    path("healthz", views.healthz),
    path("readyz", views.readyz),
    path("", include("myelinate.console.urls")),
]

handler404 = views.not_found
handler500 = views.server_error
