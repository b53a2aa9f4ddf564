"""The charts compile when only some loops are cached, as after an interrupted first run."""

import subprocess
import sys

RUN = """
import sys
from numba.core.caching import NullCache
import plantsense as ps
from plantsense.jobs.monitor.charts import recursions

recursions.run_charts._cache = NullCache()
for module in [each for name, each in sys.modules.items() if name.startswith("plantsense")]:
    for loop in vars(module).values():
        if getattr(loop, "targetoptions", {}).get("_nrt") is False:
            loop._cache = NullCache()
print(ps.load(sys.argv[1]).job)
"""


def test_loops_without_reference_counts_need_no_other_loop_to_compile_first(demo):
    words = [sys.executable, "-c", RUN, demo.folder / "furnace.psm"]
    result = subprocess.run(words, capture_output=True, text=True)
    assert result.stdout.strip() == "monitor", result.stderr[-2000:]
