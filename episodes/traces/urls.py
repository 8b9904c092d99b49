from django.urls import path

from episodes.traces.views import export

urlpatterns = [path("v1/traces", export), path("otlp/v1/traces", export)]
