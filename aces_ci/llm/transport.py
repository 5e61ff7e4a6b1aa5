"""Gets one JSON request to a provider, and its response back."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import urlsplit

from aces_ci.errors import CannotEvaluate
from aces_ci.llm.endpoint import Endpoint
from aces_ci.llm.wire import WIRES, Json

if TYPE_CHECKING:
    import aiohttp

MAX_RESPONSE_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Response:
    status: int
    body: str
    retry_after: str | None = None


class Transport(Protocol):
    async def post(self, body: Json) -> Response:
        """Raises `ConnectionError` when no whole response arrives."""
        ...

    async def close(self) -> None: ...


def new_session() -> "aiohttp.ClientSession":
    import aiohttp

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(sock_connect=15),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


def route_to(url: str) -> dict[str, Any]:
    """Options for a request. aiohttp's own `trust_env` would also send `.netrc` logins, which clash with the key."""
    from urllib.request import getproxies, proxy_bypass

    parts = urlsplit(url)
    proxy = None if proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)
    return {"proxy": proxy, "allow_redirects": False}  # a redirect could carry the key to another host


class Http:
    """Plain HTTP, because importing the providers' SDKs takes longer than a small run does."""

    def __init__(self, endpoint: Endpoint) -> None:
        import aiohttp

        wire = WIRES[endpoint.dialect]
        self._url = f"{endpoint.base_url}{wire.path}"
        self._route = route_to(self._url)
        self._failures = aiohttp.ClientError
        self._headers = wire.headers | endpoint.auth_headers
        self._session = new_session()

    async def post(self, body: Json) -> Response:
        try:
            async with self._session.post(self._url, json=body, headers=self._headers, **self._route) as response:
                received = bytearray()
                async for chunk in response.content.iter_any():
                    received += chunk
                    if len(received) > MAX_RESPONSE_BYTES:
                        raise ConnectionError(f"the reply passed {MAX_RESPONSE_BYTES // 2**20} MB")
                return Response(response.status, received.decode(errors="replace"), response.headers.get("retry-after"))
        except self._failures as error:
            raise ConnectionError(str(error) or type(error).__name__) from None

    async def close(self) -> None:
        await self._session.close()


class Cloud:
    """Azure, Bedrock and Vertex, whose official SDKs find credentials, sign requests and choose URLs."""

    CLIENTS = {"azure": "AsyncAzureOpenAI", "bedrock": "AsyncAnthropicBedrock", "vertex": "AsyncAnthropicVertex"}

    def __init__(self, endpoint: Endpoint) -> None:
        import importlib

        self._endpoint = endpoint
        self._path = WIRES[endpoint.dialect].path
        try:
            self._sdk: Any = importlib.import_module(endpoint.dialect)
            connect = getattr(self._sdk, self.CLIENTS[endpoint.provider])
            self._client = connect(base_url=endpoint.base_url, max_retries=0, timeout=None)
        except Exception as error:
            raise self._not_set_up(error) from None

    async def post(self, body: Json) -> Response:
        try:
            return Response(200, await self._client.post(self._path, body=body, cast_to=str))
        except self._sdk.APIStatusError as error:
            return Response(error.status_code, error.response.text, error.response.headers.get("retry-after"))
        except self._sdk.APIConnectionError as error:
            raise ConnectionError(str(error)) from None
        except Exception as error:  # each cloud's credential library has its own exceptions
            raise self._not_set_up(error) from None

    async def close(self) -> None:
        await self._client.close()

    def _not_set_up(self, error: Exception) -> CannotEvaluate:
        provider = self._endpoint.provider
        return CannotEvaluate(
            f"{self._endpoint.name} is not set up: {error}. Install aces-ci with its `{provider}` extra, "
            "and set the credentials and region that its SDK reads."
        )


def transport_for(endpoint: Endpoint) -> Transport:
    return Cloud(endpoint) if endpoint.provider in Cloud.CLIENTS else Http(endpoint)
