"""The charts' loops compile on a new installation, where no other loop has compiled before."""

import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

from plantsense.jobs.loading import loads
from plantsense.jobs.monitor.charts import engine

RUN = """import pickle, sys
from plantsense.jobs.monitor.charts.recursions import run_charts
print(run_charts(*pickle.load(sys.stdin.buffer))[0])"""


def test_the_charts_compile_by_themselves(monkeypatch, tmp_path):
    calls, run_charts = [], engine.run_charts
    monkeypatch.setattr(engine, "run_charts", lambda *a: calls.append(a) or run_charts(*a))
    released = zipfile.Path(Path(__file__).parents[1] / "contract/released/format-2.zip")
    loads((released / "monitor-auto/model.psm").read_bytes(), "monitor")
    result = subprocess.run(
        [sys.executable, "-c", RUN],
        input=pickle.dumps(calls[0]),
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
    )
    assert result.stdout.strip() == b"1", result.stderr.decode()[-2000:]
