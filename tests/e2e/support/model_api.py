"""A mock of the Anthropic, OpenAI and Gemini APIs on loopback, whose model says one thing."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWER = "mock-answer"


def anthropic_events():
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "mock",
               "content": [], "usage": usage}
    return [{"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0,
             "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "index": 0,
             "delta": {"type": "text_delta", "text": ANSWER}},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
            {"type": "message_stop"}]


def openai_events():
    item = {"type": "message", "role": "assistant", "id": "msg_1",
            "content": [{"type": "output_text", "text": ANSWER}]}
    return [{"type": "response.created", "response": {"id": "resp_1"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "resp_1"}}]


def gemini_events():
    content = {"role": "model", "parts": [{"text": ANSWER}]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


ROUTES = {"/v1/messages": anthropic_events, "/responses": openai_events,
          ":streamGenerateContent": gemini_events}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.bodies.append(body)
        self.server.headers.append(str(self.headers))
        events = self.server.events(self.path.partition("?")[0], body)
        if not events:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


class ModelApi(ThreadingHTTPServer):
    """`headers` and `bodies` have those of each request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.headers, self.bodies = [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def events(self, path, body):
        return next((make() for end, make in ROUTES.items() if path.endswith(end)), None)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
