"""A real llama-server on loopback, serving a transformers checkpoint."""

import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress

import pytest
from gguf_file import write_gguf

CONTEXT = 1024


@contextmanager
def llama_server(name, folder):
    """Gives the server's address."""
    if not shutil.which("llama-server"):
        pytest.skip("needs llama-server on PATH: conda-forge's llama.cpp has it")
    write_gguf(name, folder / "model.gguf")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = f"llama-server -m model.gguf --host 127.0.0.1 --port {port} -np 2 -c {2 * CONTEXT} -t 2".split()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as run,
    ):
        try:
            for _ in range(600):
                assert run.poll() is None, (folder / "log").read_text()[-2000:]
                with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/health"):  # 503 while it loads
                    break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            run.kill()
