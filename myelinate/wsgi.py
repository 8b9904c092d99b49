import os

from django.core.wsgi import get_wsgi_application

from myelinate.body import with_whole_body
from myelinate.core.config import config

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "myelinate.settings")
config().check_can_serve()
application = with_whole_body(get_wsgi_application())
