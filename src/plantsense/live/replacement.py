"""Whether a new model file may replace the installed model, at a start and while running."""

from plantsense.errors import PlantsenseError
from plantsense.live.journal_reader import JournalReader
from plantsense.live.model_config import ModelConfig
from plantsense.live.shared_units import require_same_units
from plantsense.live.site import Site

EARLIER_GOES_ON = "The earlier model goes on."


def require_suitable(new: ModelConfig, old: ModelConfig) -> None:
    if new.purpose != old.purpose:
        raise PlantsenseError(
            f"{new.settings.file.name} now has another job, target or loop; to run it, give it "
            "another file name."
        )
    if difference := new.model.learned_units.difference_from(old.model.learned_units):
        raise PlantsenseError(
            f"The new and the earlier {new.settings.file.name} take {difference}; fit on data in "
            "the plant's units, or if these have changed, give the model another name."
        )
    if new.failed_test and not old.failed_test:
        raise PlantsenseError(new.failed_test)


def choose_configs(site: Site, reader: JournalReader | None) -> list[tuple[ModelConfig, str]]:
    """For each name, the model to run, and the reason if that is not the one in the file."""
    chosen = [_choose_config(site, name, reader) for name in site.settings.models]
    for position, (new, _) in enumerate(chosen):
        try:
            require_same_units(new, (config for config, _ in chosen))
        except PlantsenseError as fault:
            if reader and (old := replaced_by(new, reader)):
                chosen[position] = old, f"{fault} {EARLIER_GOES_ON}"
    return chosen


def _choose_config(site: Site, name: str, reader: JournalReader | None) -> tuple[ModelConfig, str]:
    """The model in the file. If that is refused, the installed one and the reason."""
    try:
        new = ModelConfig.load(site, name)
        if reader and (old := replaced_by(new, reader)):
            require_suitable(new, old)
    except PlantsenseError as fault:
        if reader is None or not (installed := reader.installed(name)):
            raise
        return ModelConfig.load(site, name, installed.file), f"{fault} {EARLIER_GOES_ON}"
    return new, ""


def replaced_by(new: ModelConfig, reader: JournalReader) -> ModelConfig | None:
    """The installed model, if it is another one and the site file still suits it and names it."""
    installed = reader.installed(new.name)
    is_renamed = reader.mark(file_mark(new.name)) not in (None, new.settings.file.name)
    if not installed or installed.fingerprint == new.fingerprint or is_renamed:
        return None
    try:
        return ModelConfig.load(new.site, new.name, installed.file)
    except PlantsenseError:
        return None


def file_mark(name: str) -> str:
    """The mark that holds the name of the file that a model was installed from."""
    return f"file {name}"
