import re

import psutil
from helpers import start
from playwright.sync_api import expect


def test_the_dashboard_listens_on_loopback_and_shows_the_trials(project, page):
    process = start(project, "dashboard", "--port", 0)
    try:
        address = re.search(r"http://\S+", process.stdout.readline())[0]
        listening = [
            c.laddr.ip
            for c in psutil.Process(process.pid).net_connections()
            if c.status == "LISTEN"
        ]
        assert listening == ["127.0.0.1"]
        page.goto(address + "dashboard/studies/1/trials?numbers=0")
        for text in ("lightgbm.num_leaves", "trees.message", "plain trees"):
            expect(page.get_by_text(text).first).to_be_visible(timeout=60_000)
    finally:
        process.kill()
        process.communicate()
