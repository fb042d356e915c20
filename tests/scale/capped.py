"""Runs llmgw-kb alone in a Docker container with a memory limit, and watches what it takes. Linux only."""

import io
import re
import secrets
import subprocess
import tarfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from harness.kb import Kb

CAP = 1 << 30
# The image is empty: the program and its libraries are this machine's.
SYSTEM = [it for it in ("/usr", "/lib", "/lib64", "/etc/ssl") if Path(it).exists()]


def docker(*arguments, **more):
    done = subprocess.run(["docker", *arguments], capture_output=True, **more)
    assert done.returncode == 0, f"A memory cap needs a working Docker engine: {done.stderr.decode()}"
    return done.stdout.decode().strip()


@contextmanager
def empty_image():
    name, archive = f"llmgw-test-empty:{secrets.token_hex(4)}", io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(tarfile.TarInfo("empty"))
    docker("import", "-", name, input=archive.getvalue())
    try:
        yield name
    finally:
        docker("rmi", name)


class CappedKb(Kb):
    """It is not told of the cap with `--memory`, and has to find it."""

    def __init__(self, image, folder, *flags, database=None):
        super().__init__(folder, *flags, database=database)
        self._name = f"llmgw-test-{secrets.token_hex(4)}"
        run = [
            "docker",
            "run",
            "--name",
            self._name,
            "--network=host",
            f"--memory={CAP}",
            f"--memory-swap={CAP}",
        ]
        run += ["--env=LLMGW_KB_ADMIN_KEY", "--env=LLMGW_KB_GATEWAY_SECRET", f"--volume={folder}:{folder}"]
        run += [f"--volume={it}:{it}:ro" for it in (*SYSTEM, self.program)]
        self.serve = [*run, image, *self.serve]

    def __enter__(self):
        try:
            self.start()
            pid = docker("inspect", "--format={{.State.Pid}}", self._name)
            cgroups = Path(f"/proc/{pid}/root/sys/fs/cgroup")
            self._is_v1 = (cgroups / "memory").exists()
            self._cgroup = cgroups / "memory" if self._is_v1 else cgroups
            limit = (self._cgroup / ("memory.limit_in_bytes" if self._is_v1 else "memory.max")).read_text()
            assert limit.strip() == str(CAP), "this Docker engine does not limit memory"
        except BaseException:
            subprocess.run(["docker", "rm", "--force", self._name], capture_output=True)
            raise
        return self

    def __exit__(self, *_):
        docker("rm", "--force", self._name)
        super().__exit__()

    def _count(self, file, name):
        return int(re.search(rf"^{name} (\d+)", (self._cgroup / file).read_text(), re.M)[1])

    def held(self):
        """The bytes that it and its child processes hold, without cached files."""
        return self._count("memory.stat", "total_rss" if self._is_v1 else "anon")

    def assert_nothing_was_killed(self):
        state = docker("inspect", "--format={{.State.Running}} {{.State.OOMKilled}}", self._name)
        assert state == "true false", f"running, and killed for memory: {state}\n{self.log()[-2000:]}"
        assert self._count("memory.oom_control" if self._is_v1 else "memory.events", "oom_kill") == 0


class Peak:
    """A context manager that samples `read`, for as long as the process is there to be read."""

    def __init__(self, read):
        self._read, self._is_over, self.bytes = read, threading.Event(), 0
        self._thread = threading.Thread(target=self._sample)

    def _sample(self):
        while not self._is_over.wait(0.01):
            try:
                self.bytes = max(self.bytes, self._read())
            except OSError:
                return

    def __enter__(self):
        self._started = time.monotonic()
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_over.set()
        self._thread.join()
        self.seconds = time.monotonic() - self._started

    def __str__(self):
        return f"{self.bytes >> 20} MiB at the peak, {self.seconds:.1f} s"
