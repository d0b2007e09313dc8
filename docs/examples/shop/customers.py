# SPDX-License-Identifier: BSD-2-Clause
"""Searches the shop, up to 50 times a second, until it is interrupted."""

import http.client
import itertools
import sys
import time

port = int(sys.argv[1]) if sys.argv[1:] else 8000
for number in itertools.count():
    shop = http.client.HTTPConnection("127.0.0.1", port)
    shop.request("GET", f"/search?shelf={number % 20}", headers={"Connection": "close"})
    shop.getresponse().read()
    shop.close()
    time.sleep(0.02)
