from django.urls import re_path

from myelinate.mcp.views import mcp

# Clients do not follow a redirect of a POST, so both spellings are answered.
urlpatterns = [re_path(r"^mcp/?\Z", mcp)]
