# SPDX-License-Identifier: BSD-2-Clause
"""Serves requests to the shop, in its own process, as fast as it can."""

import itertools
from wsgiref.util import setup_testing_defaults

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection

settings.configure(
    ROOT_URLCONF="views",
    ALLOWED_HOSTS=["*"],
    SECRET_KEY="none",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
    ],
)
application = get_wsgi_application()


def started(status, headers):
    assert status == "200 OK"


def serve():
    from views import Product

    with connection.schema_editor() as editor:
        editor.create_model(Product)
    Product.objects.bulk_create(Product(name=f"product {n}", price=n) for n in range(200))
    for number, page in enumerate(itertools.cycle(("/search", "/catalogue", "/checkout"))):
        environ = {"PATH_INFO": page, "QUERY_STRING": f"n={number}"}
        setup_testing_defaults(environ)
        application(environ, started).close()
        if number == 30:
            print("ready")


serve()
