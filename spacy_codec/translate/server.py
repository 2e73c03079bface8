"""A chat model behind an OpenAI-compatible server. The key stays in the environment."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from multiprocessing.pool import ThreadPool
from typing import TYPE_CHECKING, Any

from ..errors import CodecError
from ..settings import SERVED, Settings
from .chat import NO_REPLY, Reply, Request
from .replies import recalling

if TYPE_CHECKING:
    from openai import OpenAI

KEY = "OPENAI_API_KEY"
SECRET = 8  # Characters. A shorter key is a placeholder, such as `none`, and may be any word.
_FAULTS = {"length": "cut_off", "content_filter": "refused"}
_REMEDIES = {
    401: f"Set {KEY} to a key that it accepts.",
    403: f"Set {KEY} to a key that may use this model.",
    404: "Check the model's name, and --translator-url, which most often ends in /v1.",
    400: "Check the model's name, and the `options` in --translator-config.",
    429: "Check your quota, or lower `concurrency` in --translator-config.",
}


class Server:
    prompts_itself = False

    def __init__(self, model: str, settings: Settings) -> None:
        self.name, self._model = SERVED + model, model
        self._url, self._config = settings.translator_url, settings.asking
        self._alias = ""  # Another name that it has answered under.

    def __call__(self, requests: Sequence[Request], route: tuple[str, str]) -> list[Reply]:
        if not find_spec("openai"):
            raise CodecError(f"{self.name} needs its client. Install it with: pip install openai")
        if not (_key().isascii() and _key().isprintable()):
            raise CodecError(f"{KEY} holds characters that no key has. Set it again.")
        replies = recalling([self.name, self._config.options], requests, self._ask)
        return [Reply(*replies.get(request, ("", NO_REPLY))) for request in requests]

    def describe(self) -> dict[str, str]:
        return {"translator": self.name, "engine": "server", "server": str(self._url)}

    def _ask(self, requests: list[Request]) -> Iterator[dict[Request, Reply]]:
        """After an error, no more requests start, but those under way are waited for and kept."""
        from openai import OpenAI

        config, errors = self._config, list[CodecError]()

        def attempt(client: OpenAI, request: Request) -> dict[Request, Reply]:
            try:
                return {} if errors else self._answer(client, request)
            except CodecError as error:
                errors.append(error)
                return {}

        patience: dict[str, Any] = {"timeout": config.timeout, "max_retries": config.retries}
        # Unlike an executor's, these threads do not hold up Ctrl-C.
        with (
            OpenAI(base_url=self._url, api_key=_key() or "none", **patience) as client,
            ThreadPool(min(config.concurrency, len(requests))) as pool,
        ):
            yield from pool.imap_unordered(partial(attempt, client), requests)
        if errors:
            raise errors[0]

    def _answer(self, client: "OpenAI", request: Request) -> dict[Request, Reply]:
        """Nothing, if the server fails on this request but not on a trivial one."""
        import openai

        try:
            return {request: self._send(client, request)}
        except openai.APIError as error:
            status = getattr(error, "status_code", None)
            if status in (400, 413, 500) or isinstance(error, openai.APITimeoutError):
                with suppress(openai.APIError):
                    trivial = request._replace(content="Say OK.", limit=16)
                    self._send(client.with_options(max_retries=0), trivial)
                    return {}
            remedy = "Check that it is running, and the `timeout` in --translator-config."
            problem = f"Status {status}: {error.body}" if status else str(error)
            raise self._failure(problem, _REMEDIES.get(status or 0, remedy)) from None

    def _send(self, client: "OpenAI", request: Request) -> Reply:
        seed = request.seed if request.temperature else None
        usual = {"max_tokens": request.limit, "temperature": request.temperature, "seed": seed}
        options = {k: v for k, v in (usual | self._config.options).items() if v is not None}
        messages: Any = [{"role": "user", "content": request.content}]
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
        if len(_key()) >= SECRET and _key() in text:
            return Reply("", "chatty")
        if readable != text:  # It holds half of a character.
            return Reply(readable, "cut_off")
        return Reply(text, "refused" if refusal else _FAULTS.get(str(choice.get("finish_reason"))))

    def _check_model(self, client: "OpenAI", served: str) -> None:
        """A server with one model may answer to any name. Others add a date, or have aliases."""
        import openai

        if self._model.lower() in served.lower() or served == self._alias:
            return
        listed = []
        with suppress(openai.APIError, AttributeError, TypeError, ValueError):
            listed = [each.id for each in client.models.list().data]
        if listed == [served]:
            problem = f"Its only model is {served!r}"
            raise self._failure(problem, "Name that one, or serve the other.")
        self._alias = served
        warnings.warn(_hidden(f"{self.name} is answered by {served!r}."), stacklevel=1)

    def _failure(self, problem: str, remedy: str) -> CodecError:
        problem = " ".join(_hidden(problem).split())[:300].rstrip(".")
        return CodecError(
            f"Cannot use {self.name} at {_hidden(str(self._url))}: {problem}. {remedy}"
        )


def _key() -> str:
    return os.environ.get(KEY, "").strip()


def _hidden(text: str) -> str:
    """Servers quote a key that they reject."""
    key = _key()
    pattern = re.escape(key) if len(key) >= SECRET else rf"(?<!\w){re.escape(key)}(?!\w)"
    return re.sub(pattern, "[key]", text) if key else text
