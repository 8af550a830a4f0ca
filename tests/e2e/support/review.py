"""`scratchfs review`, and talking to it as its page does."""

import http.client
import json
import signal
from urllib.parse import urlsplit


class Review:
    """A running server. `link` is the one that it printed."""

    def __init__(self, box, *args, **options):
        self.process = box.spawn("review", *args, **options)
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.process.stderr.read()
        self.url = urlsplit(self.link)
        self.origin = f"http://{self.url.netloc}"
        self.token = None

    def request(self, method, path, body=None, **headers):
        """Returns the response, with its `text`. A header of None is left out."""
        headers = {"Host": self.url.netloc, "Origin": self.origin,
                   "Authorization": self.token and f"Bearer {self.token}",
                   "Content-Length": len(body or ""), **headers}
        connection = http.client.HTTPConnection("127.0.0.1", self.url.port, timeout=60)
        connection.putrequest(method, path, skip_host=True)
        for name, value in headers.items():
            if value is not None:
                connection.putheader(name, value)
        connection.endheaders(body and body.encode())
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def enter(self, ticket=None, **headers):
        """Spends a ticket, by default the link's, and keeps the token. Returns the status."""
        response = self.request("POST", f"{self.url.path}enter", **headers,
                                Authorization=f"Bearer {ticket or self.url.fragment}")
        if response.status == 200:
            self.token = json.loads(response.text)["token"]
        return response.status

    def post(self, call, **headers):
        return self.request("POST", f"{self.url.path}call", json.dumps(call), **headers)

    def call(self, command, input=None, **flags):
        """The first object that the command printed."""
        response = self.post({"command": command, "flags": flags, "input": input})
        assert response.status == 200, response.text
        return json.loads(response.text.splitlines()[0])

    def stop(self):
        """Returns what else it printed. Only a server that ends so is checked for leaks."""
        self.process.send_signal(signal.SIGTERM)
        out, err = self.process.communicate(timeout=60)
        assert self.process.returncode == 0, err
        return out + err
