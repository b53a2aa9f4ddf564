"""`run --check`: all that a start would find, with nothing written to the plant or the journal."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from plantsense.connections.values import StatusValue, Written
from plantsense.errors import PlantsenseError
from plantsense.live.database import for_reading, is_locked
from plantsense.live.journal_reader import JournalReader
from plantsense.live.lab_sources import read_sheet
from plantsense.live.links import make_link
from plantsense.live.model_config import ModelConfig
from plantsense.live.page.server import page_token
from plantsense.live.replacement import choose_configs
from plantsense.live.runner import require_own_journal, watch_tags
from plantsense.live.site import Site
from plantsense.text import counted, listed

_EXAMPLES: dict[type, Sequence[Written]] = {
    float: [0.5],
    int: [1],
    str: ["text"],
    StatusValue: [StatusValue("bad")],
}


def check(site: Site) -> tuple[list[str], list[str]]:
    """What the site would do, and the problems that it would have."""
    page_token(site.settings.page)
    configs, problems = _configs(site)
    links = {name: make_link(site, name) for name in site.settings.links}
    watch_tags(site, links, configs)
    problems += _sheet_problems(configs)
    beside_runner, lines = is_locked(site.journal_path), []
    for name, link in links.items():
        examples: dict[str, Sequence[Written]] = dict.fromkeys(link.destinations, (1,))
        for config in configs:
            if config.settings.write and site.write_link(config.name) == name:
                examples |= _example_writes(config)
        found = asyncio.run(link.check(examples, beside_runner))
        problems += [f"link {name}: {problem}" for problem in found]
        lines.append(f"link {name}: {counted(len(link.tags), 'tag')}")
        if link.destinations and not site.settings.links[name].shows_write_rights:
            lines.append(
                f"  NOT CHECKED: the right to write {listed(list(link.destinations))}. Only a "
                'write can show that; without the right, the page of a run says "write fails".'
            )
    lines += [_describe(config) for config in configs]
    if site.settings.read_only:
        lines.append("The site is read-only: a run would write nothing.")
    return lines, problems


def _example_writes(config: ModelConfig) -> dict[str, Sequence[Written]]:
    """For each address, values that its node must be able to hold."""
    examples = {what: _EXAMPLES[kind] for what, kind in config.writable.items()}
    examples |= config.model.output_choices  # A label may be a number.
    if config.has_loop or config.analyses:
        ends = config.loop.limits if config.has_loop else config.lab_ranges[config.subject]
        numbers = [what for what, kind in config.writable.items() if kind is float]
        examples |= {what: [float(end) for end in ends] for what in numbers}
    return {address: examples[what] for what, address in config.settings.write.items()}


def _configs(site: Site) -> tuple[list[ModelConfig], list[str]]:
    """The models that a start would run, and the problems with their files and the journal."""
    reader, problems = None, []
    with ExitStack() as opened:
        if not site.journal_path.parent.is_dir():
            problems.append(f"journal: there is no folder {site.journal_path.parent}")
        elif site.journal_path.exists():
            try:
                reader = JournalReader(opened.enter_context(for_reading(site.journal_path)))
                require_own_journal(site, reader)
            except PlantsenseError as fault:
                problems.append(f"journal: {fault}")
        found = choose_configs(site, reader)
    problems += [f"model {config.name}: {refusal}" for config, refusal in found if refusal]
    return [config for config, _ in found], problems


def _sheet_problems(configs: list[ModelConfig]) -> Iterator[str]:
    for config in configs:
        try:
            if config.settings.lab and config.settings.lab.file:
                read_sheet(config)
        except PlantsenseError as fault:
            yield f"model {config.name}: {fault}"


def _describe(config: ModelConfig) -> str:
    text = f"model {config.name}: {config.model.job} {config.fingerprint[:12]}"
    if config.has_loop:
        text += ", closed loop" if config.is_closed_loop else ", in shadow"
    writes = [what for what in config.settings.write if what != "output" or config.is_closed_loop]
    if writes and not config.site.settings.read_only:
        text += f", writes {', '.join(writes)}"
    return f"{text}\n  {config.failed_test}" if config.failed_test else text
