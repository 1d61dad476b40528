"""A research tool's API on loopback, which answers as the real one was recorded to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class RecordedApi:
    def __init__(self):
        # By method and path, with or without the query: a status and a body, or a function of the path that gives them.
        self.answers, self.requests = {}, []
        api = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                api.requests.append((self.command, self.path, json.loads(sent or "null")))
                found = api.answers.get((self.command, self.path.split("?")[0]), (404, {"detail": "Not Found"}))
                status, body = found(self.path) if callable(found) else found
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            do_GET = do_POST = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def replay(self, folder):
        """Returns the recorded exchanges."""
        index = json.loads((folder / "index.json").read_text(encoding="utf-8"))
        for entry in filter(lambda entry: entry["file"] and entry["status"] != 422, index):
            body = json.loads((folder / entry["file"]).read_text(encoding="utf-8"))
            self.answers[entry["method"], entry["path"].split("?")[0]] = (entry["status"], body)
        return index

    def posts(self):
        return [(path, body) for method, path, body in self.requests if method == "POST"]

    def close(self):
        self._server.shutdown()
        self._server.server_close()
