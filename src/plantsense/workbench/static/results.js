// Step 4: the attempts, each with its report and with what can be done next.

import { checkTab } from "./check.js";
import { compareTab, differences } from "./compare.js";
import { el } from "./dom.js";
import { button, errorAt, muted, name, sign } from "./parts.js";
import { gainsTab, statesTab } from "./questions.js";
import { goal, href, isActive, runsOfModel, send, store, undoable } from "./store.js";
import { takeAwayTab } from "./take_away.js";
import { progress, reportFrame } from "./run_view.js";

const TABS = {
  report: { title: "Report", draw: reportFrame },
  gains: { title: "Gains and what-if", draw: gainsTab, isFor: ({ result }) => result.has_gains },
  states: { title: "Name the states", draw: statesTab, isFor: ({ result }) => result.states.length },
  compare: { title: "Compare", draw: compareTab },
  check: { title: "Newer data", draw: checkTab, isFor: ({ result }) => result.is_model },
  take: { title: "Take away", draw: takeAwayTab },
};

export function resultsStep() {
  const all = runsOfModel().filter((run) => run.task !== "check"), attempts = all.filter((run) => !run.deleted);
  const run = attempts.find(({ number }) => `${number}` === store.view.get("run")) ?? attempts.at(-1);
  const toFit = (text, kind) => el("a", { class: `button ${kind}`, href: href({ step: "fit" }) }, text);
  if (!all.length) return el("main", { class: "empty", id: "no-results" }, muted("Nothing has been fitted yet."), toFit("Go to the fit", "primary"));
  const deleted = all.filter((each) => each.deleted);
  return el(
    "main", { class: "results", id: "results" },
    el(
      "aside", {}, toFit("Change and fit again", ""),
      el("ol", { class: "attempts" }, attempts.map((each, at) => card(each, attempts[at - 1], each === run)).reverse()),
      errorAt("attempts"),
      deleted.length && el("details", { id: "deleted" }, el("summary", {}, `Deleted (${deleted.length})`), deleted.map(deletedRow)),
    ),
    run ? pane(run, attempts) : el("div", { class: "empty" }, muted("Every attempt is deleted.")),
  );
}

const setDeleted = (run, deleted) => send("attempts", `runs/${run.number}/delete`, { deleted });

const deletedRow = (run) => el("p", { class: "row" }, `Attempt ${run.attempt}`, button("Restore", () => setDeleted(run, false), { class: "link", "aria-label": `Restore attempt ${run.attempt}` }));

function card(run, before, isCurrent) {
  const { number, attempt, result, state, task } = run;
  const remove = () => undoable(`Deleted attempt ${attempt}.`, "attempts", `runs/${number}/delete`, { deleted: true }, () => setDeleted(run, false));
  const parent = store.state.runs.find((each) => each.number === run.parent)?.attempt;
  const change = { accept: `Attempt ${parent} with an acceptance`, states: `Attempt ${parent} with named states` }[task] ?? (before?.goal === run.goal && differences([before, run]).map(({ label, texts }) => `${label}: ${texts[1]}`).join("; "));
  return el(
    "li", { id: `attempt-${number}`, class: "panel", "aria-current": isCurrent },
    el(
      "a", { href: href({ run: number, compare: null }) },
      el("header", {}, state === "done" ? sign(result.verdict.level) : isActive(run) && el("i", { class: "spinner" }), el("b", {}, `Attempt ${attempt}`), el("small", {}, goal(run.goal).title)),
      el("p", {}, state === "done" ? result.verdict.headline : { failed: "Could not be done", cancelled: "Cancelled", waiting: "Waiting" }[state] ?? run.progress.at(-1)),
      change && el("small", { class: "change" }, name(change)),
    ),
    button("×", remove, { "aria-label": `Delete attempt ${attempt}`, title: "Delete" }),
  );
}

function pane(run, attempts) {
  if (run.state !== "done") return el("section", { class: "panel pane", id: "pane" }, progress(run));
  const tabs = Object.entries(TABS).filter(([, { isFor }]) => !isFor || isFor(run));
  const [current, { draw }] = tabs.find(([key]) => key === store.view.get("tab")) ?? tabs[0];
  const tab = ([key, { title }]) => el("a", { id: `tab-${key}`, href: href({ tab: key, run: run.number }), "aria-current": key === current && "page" }, title);
  return el(
    "section", { class: "panel pane", id: "pane" },
    el("nav", { class: "tabs", id: "tabs", "aria-label": `Attempt ${run.attempt}` }, tabs.map(tab)),
    el("div", { class: `tab ${current}`, id: `content-${current}-${run.number}` }, draw(run, attempts)),
  );
}
