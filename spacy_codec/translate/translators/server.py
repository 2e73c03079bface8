"""A chat model behind an OpenAI-compatible server. The key is only read from the environment."""

import os
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from multiprocessing.pool import ThreadPool
from threading import Thread
from typing import TYPE_CHECKING, Any

from ... import credentials
from ...errors import CodecError
from ...settings import SERVER_PREFIX, Settings
from ..checks.postprocess import Reply
from .chat import NO_REPLY, Request

if TYPE_CHECKING:
    from openai import OpenAI

KEY = "OPENAI_API_KEY"
FINISHED = ("stop", "stop_sequence", "eos", "eos_token", "end_turn")  # Other replies are cut off.
_REMEDIES = {
    401: f"Set {KEY} to a key that it accepts.",
    402: "Add credit to your account there.",
    403: f"Set {KEY} to a key that may use this model.",
    404: "Check the model's name, and --translator-url, which most often ends in /v1.",
    400: "Check the model's name, and the `options` in --translator-config.",
    422: "Check the `options` in --translator-config.",
    429: "Check your quota, or lower `concurrency` in --translator-config.",
}


class Server:
    """A `ChatModel` that is reached over HTTP."""

    has_own_prompt = False

    def __init__(self, model: str, settings: Settings) -> None:
        self.name, self._model = SERVER_PREFIX + model, model
        self._url, self._config = settings.translator_url, settings.translator_options
        self.identity = [self.name, self._config.options]
        self._is_sampling = bool(settings.temperature)
        self._server_name = ""  # Another name under which the server has answered.
        self._refused: set[str] = set()  # The request fields that the server does not accept.

    def load(self, lang_pair: tuple[str, str]) -> None:
        if not find_spec("openai"):
            raise CodecError(f"{self.name} needs its client. Install it with: pip install openai")
        if not (_key().isascii() and _key().isprintable()):
            raise CodecError(f"{KEY} holds characters that no key has. Set it again.")
        for name in set(credentials.variables_in(self._config.options)) - os.environ.keys():
            raise CodecError(f"The `options` name the environment variable {name}. Set it.")

    def describe(self) -> dict[str, str]:
        return {"translator": self.name, "engine": "server", "server": str(self._url)}

    def __call__(
        self, requests: Sequence[Request], lang_pair: tuple[str, str]
    ) -> Iterator[dict[Request, Reply]]:
        """Yield replies as they arrive. After an error, only the running requests are finished."""
        from openai import OpenAI

        config, errors = self._config, list[CodecError]()

        def attempt(client: OpenAI, request: Request) -> dict[Request, Reply]:
            try:
                return {} if errors else self._answer(client, request)
            except CodecError as error:
                errors.append(error)
                return {}

        client_options: dict[str, Any] = {"timeout": config.timeout, "max_retries": config.retries}
        client_options["http_client"] = _client_with_deadline(config.timeout)
        # Unlike an executor's, these threads do not hold up Ctrl-C.
        with (
            OpenAI(base_url=self._url, api_key=_key() or "none", **client_options) as client,
            ThreadPool(min(config.concurrency, len(requests))) as pool,
        ):
            yield from pool.imap_unordered(partial(attempt, client), requests)
        if errors:
            raise errors[0]

    def _answer(self, client: "OpenAI", request: Request) -> dict[Request, Reply]:
        """Send a request. If it fails but a trivial one works, flag it `no_reply`; else raise."""
        import openai

        try:
            return {request: self._send_with_fallback(client, request)}
        except openai.APIError as error:
            status = getattr(error, "status_code", 0)
            timed_out = isinstance(error, openai.APITimeoutError)
            if status in (400, 413, 422) or status >= 500 or timed_out:
                with suppress(openai.APIError):
                    trivial = request._replace(content="Say OK.")
                    self._send_with_fallback(client.with_options(max_retries=0), trivial)
                    return {request: Reply("", NO_REPLY)}
            remedy = "Check that it is running, and the `timeout` in --translator-config."
            problem = f"Status {status}: {error.body}" if status else str(error)
            problem = "The request timed out" if timed_out else problem
            raise self._failure(problem, _REMEDIES.get(status, remedy)) from None

    def _send_with_fallback(self, client: "OpenAI", request: Request) -> Reply:
        """Send a request, dropping `temperature` or `seed` if the server rejects them.

        No token limit is sent, since a reasoning model would use it up before it answers.
        """
        import openai

        fields = {"temperature": request.temperature}
        fields |= {"seed": request.seed} if self._is_sampling else {}
        fields = {name: value for name, value in fields.items() if name not in self._refused}
        refused = set()
        while True:
            try:
                reply = self._send(client, request.content, fields)
                break
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                if not fields:
                    raise
                named = [name for name in fields if name in str(error.body)]
                refused.update(named[-1:])  # Any other error may be about this request alone.
                del fields[(named or list(fields))[-1]]
        if self._is_sampling and refused - self._refused:
            warnings.warn(f"{self.name} takes no {' or '.join(sorted(refused))}.", stacklevel=1)
        self._refused |= refused
        return reply

    def _send(self, client: "OpenAI", content: str, fields: dict[str, Any]) -> Reply:
        """Make one chat completion request, and flag a reply that is refused or cut off."""
        options = fields | credentials.resolved(self._config.options)
        options = {name: value for name, value in options.items() if value is not None}
        messages: Any = [{"role": "user", "content": content}]
        create = client.chat.completions.with_raw_response.create
        response = create(model=self._model, messages=messages, extra_body=options).http_response
        try:
            body = response.json()
            choice = body["choices"][0]
            text, refusal = choice["message"].get("content") or "", choice["message"].get("refusal")
            if isinstance(text, list):  # Some servers answer in parts.
                text = "".join(part.get("text", "") for part in text)
            readable = str.encode(text, errors="replace").decode()
        except (ValueError, LookupError, TypeError, AttributeError):
            problem = f"This is no chat completion: {response.text}"
            raise self._failure(problem, _REMEDIES[404]) from None
        self._check_model(client, str(body.get("model") or self._model))
        reason = str(choice.get("finish_reason", FINISHED[0])).lower()
        if credentials.holds_secret(text):
            return Reply("", "chatty")
        if refusal or reason == "content_filter":
            return Reply(readable, "refused")
        has_half_a_character = readable != text
        return Reply(
            readable, "cut_off" if has_half_a_character or reason not in FINISHED else None
        )

    def _check_model(self, client: "OpenAI", answered_by: str) -> None:
        """Raise if the server's only model is not the one named. Warn of any other alias."""
        import openai

        if self._model.lower() in answered_by.lower() or answered_by == self._server_name:
            return
        listed = []
        with suppress(openai.APIError, AttributeError, TypeError, ValueError):
            listed = [each.id for each in client.models.list().data]
        if listed == [answered_by]:
            problem = f"Its only model is {answered_by!r}"
            raise self._failure(problem, "Name that one, or serve the other.")
        self._server_name = answered_by
        warnings.warn(
            credentials.hidden(f"{self.name} is answered by {answered_by!r}."), stacklevel=1
        )

    def _failure(self, problem: str, remedy: str) -> CodecError:
        problem = " ".join(credentials.hidden(problem).split())[:300].rstrip(".")
        return CodecError(f"Cannot use {self.name} at {self._url}: {problem}. {remedy}")


def _key() -> str:
    return os.environ.get(KEY, "").strip()


def _client_with_deadline(seconds: float) -> Any:
    """Return an HTTP client with a deadline per request. Its own timeout restarts at each byte."""
    import openai

    client: Any = openai.DefaultHttpxClient()
    send = client.send

    def send_in_time(request: Any, **options: Any) -> Any:
        response: Future[Any] = Future()

        def fetch() -> None:
            try:
                response.set_result(send(request, **options))
            except Exception as error:
                response.set_exception(error)

        Thread(target=fetch, daemon=True).start()
        if not wait([response], seconds).done:
            library = import_module(type(request).__module__.partition(".")[0])  # httpx or httpx2.
            raise library.ReadTimeout("The reply took too long.", request=request)
        return response.result()

    client.send = send_in_time
    return client
