"""The demo's plants, as models that are ready to fit."""

from plantsense.demo.examples import EXAMPLES
from plantsense.files import make_folder
from plantsense.workbench.choices import model_name
from plantsense.workbench.folder import DEMO_FOLDER
from plantsense.workbench.state import Workbench
from plantsense.workbench.tables import ROLES


def load_examples(workbench: Workbench) -> str:
    """Returns the name of the first."""
    make_folder(home := workbench.folder.path(DEMO_FOLDER))
    names = []
    with workbench.choices.editing_all() as models:
        for example in EXAMPLES:
            example.write(home)
            for name, choices in example.MODELS.items():
                files = {
                    key: f"{DEMO_FOLDER}/{value}"
                    for key, value in choices.items()
                    if key.removeprefix("newer_") in ROLES
                }
                names.append(model_name(name, models, numbered=True))
                models[names[-1]] = choices | files
    return names[0]
