"""The mock API with a model that makes a list of tool calls, one to a turn, and then answers."""

import json

from . import model_api


def anthropic_call(number, name, arguments):
    events = model_api.anthropic_events()
    events[0]["message"]["id"] = f"msg_call_{number}"
    events[1]["content_block"] = {"type": "tool_use", "id": f"toolu_{number}", "name": name,
                                  "input": {}}
    events[2]["delta"] = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    events[4]["delta"]["stop_reason"] = "tool_use"
    return events


def openai_call(number, name, arguments):
    events = model_api.openai_events()
    events[1]["item"] = {"type": "function_call", "call_id": f"call_{number}", "name": name,
                         "arguments": json.dumps(arguments)}
    return events


def gemini_call(_, name, arguments):
    events = model_api.gemini_events()
    events[0]["candidates"][0]["content"]["parts"] = [
        {"functionCall": {"name": name, "args": arguments}}]
    return events


# How a request's path ends, what it has once for each call so far, and how to make the next.
PROTOCOLS = [("/v1/messages", b'"tool_result"', anthropic_call),
             ("/responses", b'"function_call_output"', openai_call),
             (":streamGenerateContent", b'"functionResponse"', gemini_call)]


class ScriptedModel(model_api.ModelApi):
    def __init__(self, calls):
        """Each call is a tool's name and its arguments."""
        super().__init__()
        self.calls = calls

    def events(self, path, body):
        for end, result, call in PROTOCOLS:
            made = body.count(result)
            if path.endswith(end) and made < len(self.calls) and json.loads(body).get("tools"):
                return call(made, *self.calls[made])
        return super().events(path, body)
