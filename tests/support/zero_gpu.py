"""ZeroGPU without a GPU: the real `spaces` package, a stand-in for its device service, and a worker left on the CPU."""

import json
import runpy
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

GRANT = json.dumps({"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "none", "allowToken": "token"}).encode()


@contextmanager
def device_service():
    """Yields its address, and the paths that it is asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.path)
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(GRANT)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def run_app(app, *arguments):
    import torch

    if not torch.version.cuda:  # what `spaces` reads of a CUDA build
        torch.version.cuda, torch._C._cuda_init, torch.cuda._is_in_bad_fork = "12.8", None, bool
    from spaces.zero import torch as patched

    patched.init = patched.move = lambda *_, **__: None
    sys.argv, sys.path[0] = [app, *arguments], app.removesuffix("app.py")
    runpy.run_path(app, run_name="__main__")


if __name__ == "__main__":
    run_app(*sys.argv[1:])
