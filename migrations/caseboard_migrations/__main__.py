from caseboard.process import run_process
from caseboard_migrations.upgrade import upgrade

run_process(upgrade)
