from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import RedirectView

from myelinate.console import account, queue, sign_in
from myelinate.console.site import site

_PAGES = {
    "": RedirectView.as_view(url="/admin/governance/changeset/"),
    "account/": account.account_page,
}
_LISTS = [queue.Queue]

urlpatterns: list[URLPattern | URLResolver] = [
    path("", RedirectView.as_view(url="/admin/")),
    path("admin", RedirectView.as_view(url="/admin/")),
    path("admin/login/", sign_in.sign_in),
    path("admin/link/<token>/", sign_in.sign_in_by_link),
    *(path(f"admin/{route}", site.admin_view(view)) for route, view in _PAGES.items()),
    *(
        path(f"admin/{model._meta.app_label}/{model._meta.model_name}/", include(listing.urls))
        for model, listing in site._registry.items()
    ),
]
