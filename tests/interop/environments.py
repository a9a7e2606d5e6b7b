"""A cached virtual environment for each third-party client, since their pins conflict with one another."""

import fcntl
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"


@dataclass(frozen=True)
class ClientEnvironment:
    path: Path

    @property
    def python(self) -> Path:
        return self.path / "bin" / "python"

    def run(self, *command, cwd=ROOT, env=None, timeout=240) -> subprocess.CompletedProcess[str]:
        """Runs a command as if the environment were activated. Fails, with its output, unless it exits 0."""
        search_path = [str(self.path / "bin"), str(Path(_uv()).parent), os.environ["PATH"]]
        variables = {**os.environ, "VIRTUAL_ENV": str(self.path), "PATH": os.pathsep.join(search_path)}
        variables.pop("PYTHONPATH", None)
        # The clients are large, and compiling them again for every command takes longer than the tests.
        variables.pop("PYTHONDONTWRITEBYTECODE", None)
        words = [str(word) for word in command]
        result = subprocess.run(
            words,
            cwd=cwd,
            env=variables | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        output = f"{result.stdout[-4000:]}\n{result.stderr[-4000:]}"
        assert result.returncode == 0, f"{' '.join(words)} exited with {result.returncode}:\n{output}"
        return result


def client_environment(name: str, *requirements: str) -> ClientEnvironment:
    """The environment `.tools/NAME`, built on first use and again when the requirements change."""
    environment = ClientEnvironment(TOOLS / name)
    stamp, wanted = environment.path / "requirements.stamp", "\n".join([sys.version, *requirements])
    TOOLS.mkdir(exist_ok=True)
    # Parallel test workers may ask for the same environment at once.
    with open(TOOLS / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (environment.python.exists() and stamp.exists() and stamp.read_text() == wanted):
            shutil.rmtree(environment.path, ignore_errors=True)
            environment.run(_uv(), "venv", "--python", sys.executable, environment.path)
            environment.run(
                _uv(), "pip", "install", "--python", environment.python, *requirements, timeout=900
            )
            stamp.write_text(wanted)
    return environment


def _uv() -> str:
    uv = shutil.which("uv") or next(TOOLS.glob("uv/bin/uv"), None)
    assert uv, "The interop tests need uv. Run them with `make test-interop`, which installs it."
    return str(uv)
