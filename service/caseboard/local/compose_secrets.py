"""Makes docker-compose.yml's secrets once: `python -m caseboard.local.compose_secrets FOLDER POSTGRES REDIS`.

The last two are HOST:PORT. Each subfolder is a volume, so that Postgres and Redis see only their own.
"""

import sys
from pathlib import Path

from caseboard.local.home import SECRET_SETTINGS, new_secret, write_private


def write_secrets(folder: Path, postgres_address: str, redis_address: str) -> None:
    for name in SECRET_SETTINGS:
        _kept(folder / "service" / name)
    postgres_password = _kept(folder / "postgres/password")
    redis_password = _kept(folder / "redis/password")
    write_private(folder / "redis/redis.conf", f"requirepass {redis_password}\n")
    write_private(
        folder / "service/database_url",
        f"postgresql://caseboard:{postgres_password}@{postgres_address}/caseboard\n",
    )
    write_private(folder / "service/redis_url", f"redis://:{redis_password}@{redis_address}\n")


def _kept(path: Path) -> str:
    if not path.exists():
        write_private(path, new_secret() + "\n")
    return path.read_text().strip()


if __name__ == "__main__":
    write_secrets(Path(sys.argv[1]), *sys.argv[2:])
