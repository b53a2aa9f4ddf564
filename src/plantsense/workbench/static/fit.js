// Step 3: what to build, its few needed choices, and the button that fits it.

import { count, el } from "./dom.js";
import { field, fields, hasTrouble } from "./fields.js";
import { button, commandBox, errorAt, muted, problem, waiting } from "./parts.js";
import { act, ask, edit, go, goal, href, loadTags, model, modelPath, store } from "./store.js";

const CHOSEN_ELSEWHERE = /^(files|lab|discover|\w+_reading)$/;
const HELP = {
  lab: "Not needed if the quality is a column of the export.",
  events: "Or label periods: drag across the trends, or choose a list with a start, an end and a label.",
};

export function fitStep() {
  const { choices, command } = model(), chosen = goal();
  return el(
    "main", { class: "fit", id: "fit" },
    el("fieldset", { class: "goals" }, el("legend", {}, el("h2", {}, "What do you want to build?")), store.forms.goals.map(goalCard)),
    errorAt("goal"),
    chosen && form(chosen, choices),
    chosen && choices.files && commandBox(command),
  );
}

function goalCard({ name, title, question }) {
  const input = el("input", { type: "radio", name: "goal", id: `goal-${name}`, checked: name === model().goal, change: () => chooseGoal(name) });
  return el("label", { class: "panel", id: `card-${name}` }, input, el("b", {}, title), el("span", { class: "muted" }, question));
}

// With one analysis on the lab sheet, that is the target.
function chooseGoal(name) {
  Object.assign(store, { errors: {}, typed: {} });
  const analyses = loadTags().data?.tags.filter((tag) => tag.is_lab && !tag.is_text) ?? [];
  const isPlain = goal(name).in_view.includes("target") && !model().choices.target && analyses.length === 1;
  edit("goal", { goal: name, set: isPlain ? { target: analyses[0].name } : {} });
}

function form(chosen, choices) {
  const ofData = store.forms.selection, isOfData = ({ key }) => ofData.some((spec) => spec.key === key);
  const own = chosen.fields.filter((spec) => !CHOSEN_ELSEWHERE.test(spec.key) && !isOfData(spec));
  const inView = chosen.in_view.map((key) => own.find((spec) => spec.key === key)), folded = own.filter((spec) => !inView.includes(spec));
  const fold = (id, title, specs) => {
    const given = specs.filter(({ key }) => key in choices).map(({ label }) => label.toLowerCase());
    return specs.length && el(
      "details", { id, open: hasTrouble(specs) }, el("summary", {}, title, given.length && el("span", { class: "muted" }, ` · set: ${given.join(", ")}`)), fields(specs),
    );
  };
  const isStarting = store.busy.has("fit");
  return el(
    "section", { class: "panel", id: `form-${chosen.name}` },
    el("div", { class: "fields" }, !choices.lab && chosen.tables.includes("lab") && field(chosen.fields.find(({ key }) => key === "lab"), { label: "Lab sheet", help: HELP.lab }), inView.map((spec) => field(spec, { help: HELP[spec.key] ?? spec.help }))),
    fold("more-choices", "More choices", folded),
    fold("data-choices", "Tags and rows", ofData),
    el("footer", { class: "row" }, button(chosen.name === "tune" ? "Tune" : "Fit and test", startFit, { id: "start-fit", class: "primary large", "aria-disabled": isStarting }), dataInUse(choices)),
    errorAt("fit"), errorAt("files"),
  );
}

function dataInUse(choices) {
  const { data, error } = loadTags();
  if (!choices.files) return el("a", { href: href({ step: "data" }) }, "Choose an export first");
  if (!data) return problem(error) || waiting("Reading the export…");
  const parts = [
    count(data.tags.filter((tag) => tag.is_used).length, "tag"),
    data.skipped.length && `${count(data.skipped.length, "period")} left out`,
    goal().tables.includes("events") && data.labels.length && count(data.labels.length, "labelled period"),
  ];
  return muted(`${[choices.files, goal().tables.includes("lab") && choices.lab].flat().filter(Boolean).map((file) => file.split("/").at(-1)).join(", ")} · ${parts.filter(Boolean).join(" · ")}`);
}

export async function startFit() {
  if (store.busy.has("fit")) return;
  const path = modelPath("/fit");
  const work = () => {
    // The fit would otherwise use the value from before, which is not the one in the field.
    const refused = goal()?.fields.find(({ key }) => key in store.typed && key in store.errors);
    if (refused) throw new Error(`Correct or clear “${refused.label}” first.`);
    for (const { key } of goal()?.fields ?? []) delete store.errors[key];
    return ask(path, {});
  };
  const run = await act("fit", work, { atField: true });
  if (run) go({ step: "results", run: run.number, tab: null, compare: null });
  else if (store.view.get("step") !== "fit") go({ step: "fit" });
  if (!run) document.querySelector("[aria-invalid=true]")?.focus();
}
