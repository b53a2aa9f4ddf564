"""A workbench on loopback, in a thread of the test's process."""

import threading
import time
from contextlib import contextmanager

import httpx
import uvicorn

from plantsense.web.serving import listen, server_config
from plantsense.workbench.routes import make_app
from plantsense.workbench.server import opened

TIMEOUT = 120


class Served:
    def __init__(self, folder, http):
        self.folder, self.http, self.url = folder, http, str(http.base_url)

    def get(self, path, **query):
        response = self.http.get(f"/api/{path}", params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def post(self, path, **body):
        response = self.http.post(f"/api/{path}", json=body)
        assert response.status_code == 200, response.text
        return response.json()

    def refusal(self, path, **body):
        response = self.http.post(f"/api/{path}", json=body)
        assert response.status_code == 400, response.text
        return response.json()["detail"]

    def upload(self, name, content):
        headers = {"content-type": "application/octet-stream"}
        return self.http.put("/api/files", params={"name": name}, content=content, headers=headers)

    def new_model(self, name, goal="", **choices):
        name = self.post("models", name=name)["name"]
        self.post(f"models/{name}", goal=goal, set=choices)
        return name

    def model(self, name):
        return next(each for each in self.get("state")["models"] if each["name"] == name)

    def run(self, number, until=("done", "failed", "cancelled")):
        deadline = time.monotonic() + TIMEOUT
        while time.monotonic() < deadline:
            run = next(each for each in self.get("state")["runs"] if each["number"] == number)
            if run["state"] in until:
                return run
            time.sleep(0.05)
        raise TimeoutError(run)

    def done(self, path, **body):
        run = self.run(self.post(path, **body)["number"])
        assert run["state"] == "done", run["problem"]
        return run

    def file_of(self, run, name="model.psm"):
        return self.folder / "workbench" / "runs" / str(run["number"]) / name


@contextmanager
def serving(folder):
    with opened(folder) as workbench, listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server = uvicorn.Server(server_config(make_app(workbench)))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            with httpx.Client(base_url=url, timeout=TIMEOUT, trust_env=False) as http:
                yield Served(folder, http)
        finally:
            server.should_exit = True
            thread.join()
