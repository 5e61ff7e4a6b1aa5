"""Each cloud's official SDK, against a loopback server."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from aces_ci.errors import CannotEvaluate
from aces_ci.llm.budget import Budget
from aces_ci.llm.client import Models
from aces_ci.llm.model import Message, Request
from aces_ci.settings import Settings

pytest.importorskip("anthropic")
pytest.importorskip("openai")

CHAT = {"choices": [{"message": {"role": "assistant", "content": "ok"}}], "usage": {"prompt_tokens": 3}}
MESSAGES = {"content": [{"type": "text", "text": "ok"}], "usage": {"input_tokens": 3}}


def exchange(model, reply, configure, statuses=(200,)):
    seen, statuses = [], iter(statuses)

    async def handle(request):
        seen.append((request.path_qs, request.headers, await request.json()))
        return web.json_response(reply, status=next(statuses), headers={"retry-after": "0"})

    async def go():
        app = web.Application()
        app.router.add_post("/{path:.*}", handle)
        async with Server(app) as server:
            settings = Settings.load({"model": model, **configure(str(server.make_url("")))})
            async with Models(settings, Budget(settings)) as models:
                return await models.judge().complete(Request("", (Message("user", "Hello"),)))

    answer = asyncio.run(go())
    assert (answer.text, answer.usage.input_tokens) == ("ok", 3)
    return seen[-1]


def test_azure(monkeypatch):
    def configure(url):
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", url)
        monkeypatch.setenv("AZURE_OPENAI_API_KEY", "dummy")
        monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")
        return {}

    path, headers, _ = exchange("azure/mine", CHAT, configure, statuses=(429, 200))
    assert path == "/openai/deployments/mine/chat/completions?api-version=2024-10-21"
    assert headers["api-key"] == "dummy"


def test_bedrock(monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "dummy")
    path, headers, body = exchange("bedrock/anthropic.claude", MESSAGES, lambda url: {"base_url": url})
    assert path == "/model/anthropic.claude/invoke"
    assert headers["authorization"] == "Bearer dummy"
    assert "anthropic_version" in body


def test_vertex(monkeypatch, tmp_path):
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )

    def configure(url):
        # A throwaway service account of another "universe" signs its own tokens, so no token server is asked.
        account = {"type": "service_account", "project_id": "p", "client_email": "a@example.com", "token_uri": url}
        account |= {"private_key": key.decode(), "universe_domain": "example.com"}
        (tmp_path / "account.json").write_text(json.dumps(account))
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
        monkeypatch.setenv("ANTHROPIC_VERTEX_PROJECT_ID", "p")
        monkeypatch.setenv("CLOUD_ML_REGION", "europe-west1")
        return {"base_url": url}

    path, headers, _ = exchange("vertex/claude", MESSAGES, configure)
    assert path == "/projects/p/locations/europe-west1/publishers/anthropic/models/claude:rawPredict"
    assert headers["authorization"].startswith("Bearer ey")


def test_a_cloud_that_is_not_set_up_says_what_to_do():
    with pytest.raises(CannotEvaluate, match="`azure` extra"):
        exchange("azure/mine", CHAT, lambda url: {})
