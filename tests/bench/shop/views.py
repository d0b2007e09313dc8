# SPDX-License-Identifier: BSD-2-Clause
"""A small shop, with the ORM, templates, forms, one hotspot, one leak and one cache."""

import copy
import functools

from django import forms
from django.db import models
from django.http import HttpResponse, JsonResponse
from django.template import Context, Template
from django.urls import path

FILTERS = {f"facet{n}": {"values": [1, 2, 3], "range": {"low": 0, "high": n}} for n in range(30)}
LIST = Template("{% for p in products %}<li>{{ p.name|title }} {{ p.price }}</li>{% endfor %}")
AUDIT = []


class Product(models.Model):
    name = models.CharField(max_length=50)
    price = models.DecimalField(max_digits=8, decimal_places=2)

    class Meta:
        app_label = "shop"


class OrderForm(forms.Form):
    email = forms.EmailField()
    quantity = forms.IntegerField(min_value=1)


@functools.lru_cache(maxsize=2000)
def quote(customer):
    return [{"tier": tier, "discount": customer % 7 * 0.01 * tier} for tier in range(20)]


def search(request):
    filters = copy.deepcopy(FILTERS)
    found = Product.objects.filter(name__contains=request.GET["n"][-1]).values("name", "price")
    return JsonResponse({"filters": filters, "found": list(found[:20])})


def catalogue(request):
    products = list(Product.objects.order_by("price")[:25])
    return HttpResponse(LIST.render(Context({"products": products})))


def checkout(request):
    AUDIT.append(request)
    form = OrderForm({"email": "a@example.com", "quantity": request.GET["n"]})
    prices = quote(int(request.GET["n"]))
    return HttpResponse(form.errors.as_json() + str(form["quantity"]) + str(len(prices)))


urlpatterns = [path(view.__name__, view) for view in (search, catalogue, checkout)]
