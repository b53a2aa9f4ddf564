"""`run --check`: all that a start would find, with nothing written to the plant or the journal."""

import asyncio
from collections.abc import Iterator

from plantsense.errors import PlantsenseError
from plantsense.live.database import for_reading
from plantsense.live.history import History
from plantsense.live.lab_sources import read_sheet
from plantsense.live.links import make_link
from plantsense.live.page.server import page_token
from plantsense.live.plan import Plan
from plantsense.live.runner import require_own_journal, watch_tags
from plantsense.live.site import Site
from plantsense.text import counted


def check(site: Site) -> tuple[list[str], list[str]]:
    """What the site would do, and the problems that it would have."""
    page_token(site.settings.page)
    plans = [Plan.load(site, name) for name in site.settings.models]
    links = {name: make_link(site, name) for name in site.settings.links}
    watch_tags(site, links, {tag for plan in plans for tag in plan.tags})
    problems = list(_file_problems(site, plans))
    for name, link in links.items():
        problems += [f"link {name}: {problem}" for problem in asyncio.run(link.check())]
    lines = [f"link {name}: {counted(len(link.tags), 'tag')}" for name, link in links.items()]
    lines += [_describe(plan) for plan in plans]
    if site.settings.read_only:
        lines.append("The site is read-only: a run would write nothing.")
    return lines, problems


def _file_problems(site: Site, plans: list[Plan]) -> Iterator[str]:
    if not site.journal_path.parent.is_dir():
        yield f"journal: there is no folder {site.journal_path.parent}"
    elif site.journal_path.exists():
        try:
            with for_reading(site.journal_path) as db:
                require_own_journal(site, History(db))
        except PlantsenseError as fault:
            yield f"journal: {fault}"
    for plan in plans:
        try:
            if plan.settings.lab and plan.settings.lab.file:
                read_sheet(plan)
        except PlantsenseError as fault:
            yield f"model {plan.name}: {fault}"


def _describe(plan: Plan) -> str:
    text = f"model {plan.name}: {plan.job} {plan.fingerprint[:12]}"
    if plan.job == "controller":
        text += ", closed loop" if plan.closes else ", in shadow"
    writes = [what for what in plan.settings.write if what != "output" or plan.closes]
    if writes and not plan.site.settings.read_only:
        text += f", writes {', '.join(writes)}"
    return f"{text}\n  {plan.failed_test}" if plan.failed_test else text
