"""Times each page of the console, on a home with ten instances and a year of trading.

    QLIVE_BINARY=target/release/qlive python python/tests/console/benchmark.py

It prints milliseconds from the request to the last byte.
"""

import json
import statistics
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

from desk import Desk, build_year, prove_demo

REPEATS = 20
# A person takes longer than this to open a link, and a browser waits longer before it connects again.
PAUSE_SECONDS = 1
PAGES = """/ /overview /plans /orders /orders?sort=cost /orders?q=6099 /fills /positions /risk /instances /instances/s3
/gap?step=fees /bundles /research /audit /users"""


def measure(desk):
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())

    def fetch(url):
        began = time.perf_counter()
        with browser.open(url) as answer:
            return answer.read(), (time.perf_counter() - began) * 1000

    link = desk.link()
    origin = link.split("/sign-in")[0]
    time.sleep(PAUSE_SECONDS)
    figures = {"first sign-in": round(fetch(link)[1])}
    desk.stop()
    desk.start()
    time.sleep(PAUSE_SECONDS)
    figures["first page after a restart"] = round(fetch(origin + "/")[1])
    order = desk.rows("orders")[-1]
    details = [f"/orders/{order['order_id']}", f"/plans/{order['plan_id']}", f"/stocks/{order['instrument']}"]
    for path in [*PAGES.split(), *details]:
        began = time.perf_counter()
        while b' pending"' in fetch(origin + path)[0]:
            time.sleep(0.2)
        filled_in = (time.perf_counter() - began) * 1000
        times = [fetch(origin + path)[1] for _ in range(REPEATS)]
        figures[path] = {"median": round(statistics.median(times)), "most": round(max(times))}
        figures[path]["filled_in"] = round(filled_in)
    return figures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        made = Desk(Path(folder), prove_demo(Path(folder)))
        try:
            for page, figures in measure(build_year(made)).items():
                print(page, json.dumps(figures))
        finally:
            made.close()
