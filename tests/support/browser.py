"""The machine's Chromium, kept from calling home."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@contextmanager
def offline_chromium():
    with sync_playwright() as playwright:
        arguments = [*OFFLINE.split(), "--disable-sync"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)
