"""A scripted model provider on loopback, for all three of mcode's routes. As a proxy it forwards nothing."""

import gzip
import json
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

import trustme

from patcher.provider import chunk, stream

DONE = "All done."
CLOCK_HEADER = "x-clock"
# Long enough to be worth compacting. mcode rejects an answer that repeats itself.
LONG_TEXT = " ".join(f"{number * 7919 % 100003:x}" for number in range(20000))


@dataclass
class Error:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass
class Say:
    """A streamed answer: reasoning, text, a tool call, and an error to end with, each optional."""

    text: str = ""
    reasoning: str = ""
    tool: tuple | None = None
    error: dict | None = None
    input_tokens: int = 100


class HangUp:
    """Closes the connection without an answer."""


def minimax_error(status, message, kind="api_error", **headers):
    return Error(status, {"type": "error", "error": {"type": kind, "message": message}}, headers)


QUOTA = minimax_error(429, "usage limit exceeded (2056)", "rate_limit_error")
UNAVAILABLE = minimax_error(503, "the upstream is down")
BAD_KEY = minimax_error(401, "login fail: Please carry the API secret key (1004)", "authorized_error")
SENSITIVE = minimax_error(500, "input new_sensitive (1026)")
SUBAGENT = (
    "task",
    {"description": "Look", "prompt": "Look round.", "agent_name": "explore", "run_in_background": False},
)


def quota_for(seconds):
    return minimax_error(429, f"usage limit exceeded, try again in {seconds:.1f}s (2056)", "rate_limit_error")


@dataclass
class Request:
    number: int
    at: float
    body: dict
    token: str

    @property
    def text(self):
        return json.dumps(self.body["messages"], ensure_ascii=False)


def in_order(*replies):
    """A script of these replies, and then a plain answer."""
    return lambda request: replies[request.number] if request.number < len(replies) else Say(DONE)


def openai_stream(say, number):
    chunks = [chunk(role="assistant", reasoning_content=say.reasoning)] if say.reasoning else []
    if say.text:
        chunks.append(chunk(content=say.text))
    if say.tool:
        function = {"name": say.tool[0], "arguments": json.dumps(say.tool[1])}
        chunks.append(
            chunk(tool_calls=[{"index": 0, "id": f"call_{number}", "type": "function", "function": function}])
        )
    usage = {"prompt_tokens": say.input_tokens, "completion_tokens": 7, "total_tokens": say.input_tokens + 7}
    return stream(*chunks, say.error or {**chunk("tool_calls" if say.tool else "stop"), "usage": usage}).body


def anthropic_stream(say):
    usage = {"input_tokens": say.input_tokens, "output_tokens": 0}
    events = [
        {"type": "message_start", "message": {"id": "1", "role": "assistant", "content": [], "usage": usage}}
    ]
    blocks = [(kind, text) for kind, text in (("thinking", say.reasoning), ("text", say.text)) if text]
    for index, (kind, text) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": {"type": kind, kind: ""}},
            {"type": "content_block_delta", "index": index, "delta": {"type": f"{kind}_delta", kind: text}},
            {"type": "content_block_stop", "index": index},
        ]
    end = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 7}}
    events += [say.error] if say.error else [end, {"type": "message_stop"}]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        self.request = self.server.tls.wrap_socket(self.connection, server_side=True)
        self.setup()
        self.close_connection = False

    def do_GET(self):
        self.answer(404, "{}")

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        if path.endswith("/oauth2/token"):
            return self.answer(200, json.dumps(self.server.new_token()))
        if not path.endswith(("/chat/completions", "/messages")):
            return self.answer(200 if "review" in path else 404, "{}")
        body = json.loads(gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body)
        reply = self.server.reply_to(body, self.headers)
        if isinstance(reply, Say):
            events = (
                anthropic_stream(reply)
                if path.endswith("/messages")
                else openai_stream(reply, time.time_ns())
            )
            return self.answer(200, events, {"content-type": "text/event-stream"})
        if isinstance(reply, Error):
            text = reply.body if isinstance(reply.body, str) else json.dumps(reply.body, ensure_ascii=False)
            return self.answer(reply.status, text, reply.headers)
        self.close_connection = True
        return None

    def answer(self, status, text, headers=None):
        self.send_response(status)
        body = text.encode()
        for name, value in {"content-type": "application/json", **(headers or {})}.items():
            self.send_header(name.replace("_", "-"), value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *arguments):
        pass


class Provider(ThreadingTCPServer):
    """`script` answers the requests of turns, and `side_script` those without tools, such as titles."""

    daemon_threads = True

    def __init__(self, clock):
        super().__init__(("127.0.0.1", 0), Handler)
        self.clock, self.port = clock, self.server_address[1]
        self.script, self.side_script = in_order(), lambda request: Say("A title")
        self.requests, self.side_requests, self.tokens = [], [], {}
        self.authority, self.tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.authority.issue_cert("*.minimax.io").configure_cert(self.tls)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def play(self, *replies):
        self.follow(in_order(*replies))

    def follow(self, script):
        self.script, self.requests = script, []

    def reply_to(self, body, headers):
        of_turn = len(body.get("tools", [])) > 1
        seen, script = (self.requests, self.script) if of_turn else (self.side_requests, self.side_script)
        at = float(headers.get(CLOCK_HEADER) or self.clock.now())
        token = headers.get("Authorization", "").removeprefix("Bearer ")
        seen.append(request := Request(len(seen), at, body, token))
        return script(request)

    def new_token(self):
        token = f"made-up-token-{len(self.tokens)}"
        self.tokens[token] = self.clock.now()
        fields = {"token_type": "Bearer", "scope": "agent.default", "expires_in": 3600}
        return {"access_token": token, "refresh_token": "made-up-refresh", **fields}
