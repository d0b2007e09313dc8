# SPDX-License-Identifier: BSD-2-Clause
"""A small Django shop with one hotspot and one leak. docs/howto.md finds and fixes both."""

import copy
import sys

from django.conf import settings
from django.core.management import execute_from_command_line
from django.http import JsonResponse
from django.urls import path

CATALOG = [
    {"name": f"item {number}", "price": 100 + number, "tags": ["new", f"shelf {number % 20}"]}
    for number in range(300)
]
RECENT_SEARCHES = []


def with_discount(product):
    product["price"] = product["price"] * 9 // 10
    return product


def search(request):
    shelf = f"shelf {request.GET.get('shelf', '0')}"
    RECENT_SEARCHES.append({"shelf": shelf, "request": request})
    products = copy.deepcopy(CATALOG)
    found = [with_discount(product) for product in products if shelf in product["tags"]]
    return JsonResponse({"products": found})


def recent(request):
    return JsonResponse({"shelves": [entry["shelf"] for entry in list(RECENT_SEARCHES)[-10:]]})


urlpatterns = [path("search", search), path("recent", recent)]

if __name__ == "__main__":
    settings.configure(ROOT_URLCONF=__name__, SECRET_KEY="example", ALLOWED_HOSTS=["127.0.0.1"])
    port = sys.argv[1] if sys.argv[1:] else "8000"
    execute_from_command_line(["shop", "runserver", "--noreload", f"127.0.0.1:{port}"])
