"""Write the sample journal of the present format: `python -m tests.live.journals.make`.

Every later release must open the samples here, so a released one is never written again.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from plantsense.live import labs
from plantsense.live.database import FORMAT
from plantsense.live.journal import Journal
from tests.live import models
from tests.live.rig import MINUTE, Rig, make_site

START, CYCLES = 1_767_225_600_000_000, 40
TABLES = (
    "marks", "layouts", "cycles", "outputs", "lab", "episodes", "events", "writes", "models",
    "checkpoints",
)  # fmt: skip


def fill(rig):
    journal, mill = rig.journal, rig["mill"]
    for row in range(CYCLES):
        odd = {"AI206": 9.0 + row / 99} if row >= 30 else {"TI104": "Bad Input"} if row == 5 else {}
        rig.step(models.readings(row) | odd)
        if row == 20:
            result = labs.LabResult("fineness", rig.time - 5 * MINUTE, 12.5)
            labs.accept(journal, mill, [result], labs.FORM, rig.time)
        if row == 32:
            mill.save()
            rig["unit"].save()
    journal.acknowledge("unit", rig.time, rig.time)
    key = rig.time, "plant", "out/estimate"
    journal.add_write(key, mill.output["estimate"], "mill", mill.config.fingerprint)
    journal.settle_write(key, "ok")
    journal.commit()


if __name__ == "__main__":
    target = Path(__file__).with_name(f"format-{FORMAT}.journal")
    with TemporaryDirectory() as folder:
        small = {"mill": models.sensor(method="pls"), "unit": models.monitor(method="pca")}
        site = make_site(Path(folder), small)
        with Journal.open(site.journal_path) as journal:
            fill(Rig(site, journal, START))
            journal.db.executescript("PRAGMA journal_mode = OFF; PRAGMA page_size = 512; VACUUM")
        shutil.copy(site.journal_path, target)
        shutil.copy(site.path, target.with_suffix(".toml"))
