from caseboard.process import run_process
from caseboard_workers.worker import work_until_signalled

run_process(work_until_signalled)
