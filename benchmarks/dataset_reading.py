"""How long a large data set takes to read: python benchmarks/dataset_reading.py FORMAT CLAIMS"""

import sys
import time

from caseboard.datasets.contents import read_contents
from caseboard.datasets.templates import write_template

if __name__ == "__main__":
    format, count = sys.argv[1], int(sys.argv[2])
    data = write_template("claim_settlement", format, range(count))
    started = time.process_time()
    contents = read_contents(data, "claim_settlement")
    seconds = time.process_time() - started
    print(f"{len(contents.cases):,} claims, {len(data) / 2**20:.1f} MiB of {format}: {seconds:.1f} s of CPU")
