// Attempts side by side, on the test rows that they share.

import { el } from "./dom.js";
import { bar, button, errorAt, muted, name, problem, sign, table, waiting } from "./parts.js";
import { go, goal, load, model, modelPath, store, undoable } from "./store.js";

const AT_FIRST = 4, ITEMS_NAMED = 4;

function valueText(value, usual) {
  if (value === undefined) return usual === null || usual?.length === 0 || usual === undefined ? "none" : valueText(usual);
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (Array.isArray(value)) return value.slice(0, ITEMS_NAMED).map((each) => `${each}`.replace(/^workbench\/\w+\//, "")).join(", ") + (value.length > ITEMS_NAMED ? ` and ${value.length - ITEMS_NAMED} more` : "");
  return typeof value === "object" ? valueText(Object.entries(value).map((pair) => pair.join("="))) : valueText([value]);
}

// The choices in which the runs differ, each with its text for every run.
export function differences(runs) {
  const specs = [...goal(runs[0].goal).fields, ...store.forms.reading];
  const differs = ({ key }) => new Set(runs.map(({ choices }) => JSON.stringify(choices[key]))).size > 1;
  return specs.filter(differs).map(({ key, label, default: usual }) => ({ label, texts: runs.map(({ choices }) => valueText(choices[key], usual)) }));
}

export function compareTab(run, attempts) {
  const alike = attempts.filter((each) => each.state === "done" && each.goal === run.goal);
  if (alike.length < 2) return el("div", { class: "empty" }, muted("Change something and fit again. The attempts then stand side by side here."));
  const asked = store.view.getAll("compare"), others = alike.filter((each) => each !== run).slice(1 - AT_FIRST);
  const runs = alike.filter((each) => (asked.length ? asked.includes(`${each.number}`) : each === run || others.includes(each)));
  const tick = (each) => {
    const change = () => go({ compare: (runs.includes(each) ? runs.filter((other) => other !== each) : [...runs, each]).map(({ number }) => number) });
    return el("label", {}, el("input", { type: "checkbox", id: `compare-${each.number}`, checked: runs.includes(each), change }), `Attempt ${each.attempt}`);
  };
  const ticks = el("div", { class: "row" }, alike.map(tick));
  if (runs.length < 2) return [ticks, muted("Tick two attempts or more.")];
  const { data, error } = run.result.is_model ? load(`comparison?${runs.map(({ number }) => `run=${number}`).join("&")}`) : {};
  const rows = [
    ["Verdict", ...runs.map(({ result: { verdict } }) => el("div", { class: "judged" }, sign(verdict.level), verdict.headline))],
    ...(data ? scores(data, runs) : run.result.is_model ? [] : tiles(runs)),
    ...differences(runs).map(({ label, texts }) => [label, ...texts.map(name)]),
    ["", ...runs.map((each) => each.task === "fit" && button("Use these choices", () => chooseAgain(each), { "aria-label": `Use the choices of attempt ${each.attempt}` }))],
  ];
  return [
    ticks, problem(error), run.result.is_model && !data && !error && waiting("Scoring them on the same rows…"),
    el("div", { class: "side-by-side" }, table(["", ...runs.map(({ attempt }) => `Attempt ${attempt}`)], rows)), errorAt("choose-again"),
    data && muted("If you try many changes and keep the best, its figure looks better than it is. Check it on newer data."),
  ];
}

const scores = ({ metric, basis, texts, figures, remarks }, runs) => [
  [[metric[0].toUpperCase() + metric.slice(1), el("small", {}, basis)], ...texts.map((text, at) => bar(figures[at] / (Math.max(...figures) || 1), el("b", {}, text)))],
  [`Against attempt ${runs[0].attempt}`, ...remarks.map((remark) => remark && `It ${remark}.`)],
];

const tiles = (runs) => runs[0].result.tiles.map(([label]) => [label, ...runs.map(({ result }) => result.tiles.find((tile) => tile[0] === label)?.[1])]);

// The edit that gives the model the choices of `from`, which is a run or the model itself.
export function editToMatch(from, specs = [...goal(from.goal).fields, ...store.forms.reading]) {
  return { goal: from.goal, set: Object.fromEntries(specs.map(({ key }) => [key, from.choices[key] ?? null])) };
}

async function chooseAgain(run) {
  await undoable(`The choices are now those of attempt ${run.attempt}.`, "choose-again", modelPath(), editToMatch(run), editToMatch(model()));
  if (!store.errors["choose-again"]) go({ step: "fit" });
}
