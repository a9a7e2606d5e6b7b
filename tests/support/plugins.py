"""Task plug-ins, as installed packages."""

from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin_task"


def add_package(site, name, source):
    """The example's source and then `source`, which sets the `TASKS` that the entry point names."""
    (site / f"{name}.py").write_text(f"{(EXAMPLE / 'expense_audit.py').read_text()}\n{source}\n")
    info = site / f"{name}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[caseboard.tasks]\n{name} = {name}:TASKS\n")
