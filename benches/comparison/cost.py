"""Runs a command, and adds a last line to its output: its seconds, its CPU seconds and the most mebibytes that it held.

Linux counts a parent's memory in its child's peak. So this is a program of its own, which stays small.
"""

import os
import sys
import time

began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\n{time.perf_counter() - began} {usage.ru_utime + usage.ru_stime} {usage.ru_maxrss / 1024}", end="")
sys.exit(os.waitstatus_to_exitcode(status))
