"""Fixtures for a user's table, their fitted model, and a service that serves it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import joblib
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from tests.helpers import fitted, people, pipeline


@pytest.fixture
def table():
    table = people(400).drop(columns="joined")
    table.to_csv("people.csv", index=False)
    return table


@pytest.fixture
def model(table):
    model = fitted(pipeline(LogisticRegression()), table)
    joblib.dump(model, "model.joblib")
    return model


@pytest.fixture
def service(model):
    """Serves `model` on loopback. `script` gives a status and headers for the nth request."""
    state = SimpleNamespace(model=model, rows=0, requests=[], script={})
    state.reply = lambda rows: {"probabilities": state.model.predict_proba(rows).tolist()}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            rows = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["instances"]
            state.requests.append(self.headers.get("Authorization"))
            status, headers = state.script.get(len(state.requests), (200, {}))
            reply = {"error": str(self.headers)}
            if status == 200:
                state.rows += len(rows)
                reply = state.reply(pd.DataFrame(rows))
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(reply).replace("/", r"\/").encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}/score"
        state.target = ("target=http", f"target.url={state.url}", "target.protocol=json")
        yield state
        server.shutdown()
