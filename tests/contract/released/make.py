"""Write a sample of every job and method: `python -m tests.contract.released.make NAME.zip [JOB]`.

Give a job if only its stored forms have changed.
Every later release must open the samples here, so a released one is never written again.
"""

import io
import sys
import zipfile
from pathlib import Path

from tests.contract.conftest import MODELS, build

RESUME_AT = 50


def files_of(subject):
    stream = subject.model.start()
    for row in subject.later[:RESUME_AT].iter_rows(named=True):
        stream.step(row.get("time"), row)
    yield "model.psm", subject.model.to_bytes()
    yield "state", stream.snapshot()
    yield "verdict.txt", subject.model.summary().splitlines()[0]
    outputs = subject.model.predict(subject.later)
    for name, table in {"rows": subject.later, "outputs": outputs}.items():
        table.write_parquet(content := io.BytesIO())
        yield f"{name}.parquet", content.getvalue()


if __name__ == "__main__":
    path, job = Path(__file__).with_name(sys.argv[1]), "".join(sys.argv[2:])
    with zipfile.ZipFile(path, "x", zipfile.ZIP_LZMA) as archive:
        for model in (each for each in MODELS if each.startswith(job)):
            for name, content in files_of(build(model)):
                archive.writestr(f"{model.replace(':', '-')}/{name}", content)
