# SPDX-License-Identifier: BSD-2-Clause
"""The programs that overhead.py times. Each function sets one up and returns a unit of its work."""

import ast
import copy
import fractions
import io
import json
import time
from pathlib import Path


def orders(count):
    return [
        {
            "id": 1000 + number,
            "customer": {"name": f"Customer {number}", "tags": ["new", "retail"]},
            "lines": [{"sku": f"A-{line}", "price": line * 1.25, "qty": line} for line in range(4)],
            "paid": number % 3 == 0,
        }
        for number in range(count)
    ]


def json_round_trips():
    data = orders(100)
    return lambda: json.loads(json.dumps(data))


def ast_unparse():
    tree = ast.parse(Path(copy.__file__).read_text())
    return lambda: ast.unparse(tree)


def deepcopy():
    data = orders(30)
    return lambda: copy.deepcopy(data)


def fraction_sums():
    return lambda: sum(fractions.Fraction(1, number) for number in range(1, 300))


def jinja2_rendering():
    import jinja2

    template = jinja2.Environment(autoescape=True).from_string("""
        {% for order in orders %}<h2>{{ order.customer.name|title }} #{{ order.id }}</h2>
        {% for line in order.lines %}<tr class="{{ loop.cycle('odd', 'even') }}">
        <td>{{ line.sku }}<td>{{ "%.2f"|format(line.price * line.qty) }}{% endfor %}{% endfor %}
    """)
    data = orders(30)
    return lambda: template.render(orders=data)


def sympy_expansion():
    import sympy
    from sympy.core.cache import clear_cache

    x, y, z = sympy.symbols("x y z")

    def expand():
        clear_cache()
        sympy.expand((x + y + z + 1) ** 4)

    return expand


def sqlalchemy_on_sqlite():
    import sqlalchemy as sql
    from sqlalchemy import orm

    class Base(orm.DeclarativeBase):
        pass

    class Item(Base):
        __tablename__ = "item"
        id = sql.Column(sql.Integer, primary_key=True)
        name = sql.Column(sql.String)
        price = sql.Column(sql.Float)

    engine = sql.create_engine("sqlite://")
    Base.metadata.create_all(engine)

    def transaction():
        with orm.Session(engine) as session:
            session.add_all(Item(name=f"item {number}", price=number) for number in range(20))
            session.flush()
            for item in session.scalars(sql.select(Item).where(Item.price > 5)):
                item.price *= 2
            session.flush()
            session.rollback()

    return transaction


urlpatterns = []
PAGE = """<ul>{% for user in users %}<li>{{ user.username|capfirst }} ({{ user.email }}),
since {{ user.date_joined|date:"j M Y" }}{% endfor %}</ul>"""


def django_requests():
    """One request through the WSGI handler: middleware, routing, a query and a template."""
    import django
    from django.conf import settings

    settings.configure(
        SECRET_KEY="benchmark",
        ROOT_URLCONF=__name__,
        ALLOWED_HOSTS=["localhost"],
        INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
        TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
        MIDDLEWARE=[
            "django.middleware.security.SecurityMiddleware",
            "django.middleware.common.CommonMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
        ],
    )
    django.setup()
    from django.contrib.auth.models import User
    from django.core.management import call_command
    from django.core.wsgi import get_wsgi_application
    from django.http import HttpResponse
    from django.template import engines
    from django.urls import path

    call_command("migrate", verbosity=0)
    User.objects.bulk_create(User(username=f"u{n}", email=f"u{n}@example.com") for n in range(100))
    page = engines["django"].from_string(PAGE)

    def users(request, first):
        found = User.objects.filter(id__gte=first).order_by("id")[:10]
        return HttpResponse(page.render({"users": found}, request))

    urlpatterns.append(path("users/<int:first>/", users))
    application = get_wsgi_application()

    def check(status, _headers):
        assert status == "200 OK", status

    def request():
        environ = {
            "REQUEST_METHOD": "GET",
            "PATH_INFO": "/users/20/",
            "HTTP_HOST": "localhost",
            "wsgi.url_scheme": "http",
            "wsgi.input": io.BytesIO(),
        }
        response = application(environ, check)
        b"".join(response)
        response.close()

    return request


def tight_loop():
    def loop():
        for number in range(1000, 11000):
            _ = (number, number * 0.5, [number])

    return loop


def id_calls(rate=10_000):
    """ast.unparse, with id() of a new object so many times a second of untraced work."""
    tree = ast.parse("total = sum(price * count for price, count in lines if count > 0)")

    class Key:
        pass

    def unparse():
        for _ in range(1000):
            ast.unparse(tree)

    def seconds():
        start = time.thread_time()
        unparse()
        return (time.thread_time() - start) / 1000

    calls_per_unparse = rate * min(seconds() for _ in range(5))

    def work():
        owed = 0
        for _ in range(100):
            ast.unparse(tree)
            owed += calls_per_unparse
            while owed >= 1:
                owed -= 1
                id(Key())

    return work
