"""Write the sample journal of the present format: `python -m tests.live.journals.make`.

It is the sample of the format before, with an entry of each new kind. So the models and states in
it are of a released format. Every later release must open these samples, and a released one is
never written again.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from plantsense.live import labs
from plantsense.live.database import FORMAT
from plantsense.live.journal import Journal
from plantsense.live.site import load_site
from tests.live.rig import MINUTE, Rig

START, CYCLES = 1_767_225_600_000_000, 40
TABLES = (
    "marks", "layouts", "cycles", "outputs", "lab", "episodes", "events", "writes", "models",
    "checkpoints",
)  # fmt: skip


def add_lab_states(rig):
    journal, mill = rig.journal, rig["mill"]
    held, confirmed, withdrawn = (
        labs.LabResult("fineness", START + minute * MINUTE, value)
        for minute, value in ((4, 156.0), (8, 25.0), (12, 11.0))
    )
    labs.accept(journal, mill, [held, withdrawn], "topic", rig.time)
    labs.confirm(journal, mill, confirmed, rig.time)
    labs.withdraw(journal, mill, withdrawn, rig.time)


if __name__ == "__main__":
    earlier, target = (Path(__file__).with_name(f"format-{n}.toml") for n in (FORMAT - 1, FORMAT))
    with TemporaryDirectory() as folder:
        site = load_site(Path(shutil.copy(earlier, folder)))
        shutil.copy(earlier.with_suffix(".journal"), folder)
        with Journal.open(site.journal_path) as journal:
            for name, model in site.settings.models.items():
                model.file.write_bytes(journal.installed(name).file)
            add_lab_states(Rig(site, journal, START))
            journal.db.executescript("PRAGMA journal_mode = OFF; VACUUM")
        shutil.copy(site.journal_path, target.with_suffix(".journal"))
        shutil.copy(earlier, target)
