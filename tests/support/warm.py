"""Imported once by the process that `runner` forks, so that no run of the action pays for these again."""

import asyncio
from importlib import import_module

from aces_ci.llm.client import open_models
from aces_ci.llm.model import Message, Request
from aces_ci.record import Record
from aces_ci.report import html
from aces_ci.results.report import Report, SkillReport
from aces_ci.settings import Settings
from tests.support.model_server import ModelServer


async def call_a_model(url):
    """The SDK imports and builds most of itself on first use."""
    async with open_models(Settings.load({"model": "openai/gpt-5.5", "base_url": f"{url}/v1"})) as models:
        await models.judge().complete(Request("", (Message("user", "Hello."),)))


def subclasses(base):
    for subclass in base.__subclasses__():
        yield subclass
        yield from subclasses(subclass)


for module in ("git", "aces_ci.action", "aces_ci.trials.live", "aces_ci.scans.suites", "aces_ci.report.sarif"):
    import_module(module)
with ModelServer() as server:
    asyncio.run(call_a_model(server.url))
html.render(Report(skills=[SkillReport(path="a", name="a")]))
for record in subclasses(Record):
    record.model_rebuild(raise_errors=False)
