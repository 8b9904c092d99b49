from django.urls import path

from myelinate.access import reference, sign_on

urlpatterns = [
    path("openapi.json", reference.document),
    path("docs", reference.viewer, {"template": "access/swagger.html"}),
    path("redoc", reference.viewer, {"template": "access/redoc.html"}),
    path("oidc/authenticate/", sign_on.start, name="oidc_authentication_init"),
    path("oidc/callback/", sign_on.callback, name="oidc_authentication_callback"),
]
