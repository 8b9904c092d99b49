from django.urls import include, path

from accounts.api.base import routes
from myelinate import monitoring, views
from myelinate.api import VIEWSETS

urlpatterns = [
    *routes(*VIEWSETS),
    path("healthz", views.healthz),
    path("readyz", views.readyz),
    path("metrics", monitoring.metrics),
    path("", include("episodes.traces.urls")),
    path("", include("myelinate.mcp.urls")),
    path("", include("myelinate.access.urls")),
    path("", include("myelinate.console.urls")),
]

handler404 = views.not_found
handler500 = views.server_error
