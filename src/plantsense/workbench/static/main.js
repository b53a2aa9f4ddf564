// The frame of the page: the models, the steps, notices, and keeping up with the server.

import { dataStep, loadDemo, welcome } from "./data.js";
import { byId, el, show } from "./dom.js";
import { fitStep } from "./fit.js";
import { button, errorAt, muted, name, submitting } from "./parts.js";
import { loadPlotly } from "./plot.js";
import { resultsStep } from "./results.js";
import { ask, edit, href, isActive, lastView, loadTags, model, modelPath, openModel, redraw, refresh, runsOfModel, send, setView, store, undoable, viewWith } from "./store.js";
import { trendsStep } from "./trends.js";

const STEPS = { data: ["Data", dataStep], trends: ["Trends", trendsStep], fit: ["Fit", fitStep], results: ["Results", resultsStep] };
const POLL = 1500, POLL_WHILE_FITTING = 300;
let naming = null; // "new" or "rename", while that dialog is open

function page() {
  const step = store.view.get("step") in STEPS ? store.view.get("step") : "data", current = model();
  document.title = current ? `${current.name} · ${STEPS[step][0]} · plantsense` : "plantsense workbench";
  return [
    header(step),
    store.fault && el("p", { id: "fault", role: "alert" }, store.fault),
    !current ? welcome() : current.choices.deleted ? deletedModel() : STEPS[step][1](),
    el("dialog", { id: "naming", class: "panel", close: () => ((naming = null), redraw()) }, naming && nameForm()),
    el("div", { id: "notices", role: "status" }, errorAt("notice"), store.notice && notice(store.notice)),
  ];
}

function header(step) {
  const link = ([key, [title]], at) => el(
    "a", { id: `step-${key}`, href: href({ step: key }), "aria-current": key === step && "step" },
    key === "results" && runsOfModel().some(isActive) ? el("i", { class: "spinner" }) : el("i", {}, `${at + 1}`), title,
  );
  const isOpen = model() && !model().choices.deleted;
  return el(
    "header", { id: "top" },
    el("span", { class: "brand", title: store.state.folder }, el("img", { src: "icon.svg", alt: "", width: 26, height: 26 }), "plantsense"),
    isOpen && el("nav", { id: "steps", "aria-label": "Steps" }, Object.entries(STEPS).map(link)),
    store.state.models.length && el("div", { class: "row", id: "models" }, modelList(), button("New", () => askName("new"), { id: "new-model" }), isOpen && [button("Rename", () => askName("rename")), button("Delete", deleteModel)]),
  );
}

function modelList() {
  const option = ({ name }) => el("option", { value: name, selected: name === model()?.name }, name);
  const [kept, deleted] = [false, true].map((is) => store.state.models.filter(({ choices }) => Boolean(choices.deleted) === is));
  return el(
    "select", { id: "model", "aria-label": "Model", change: ({ target }) => openModel(target.value, { step: store.view.get("step") }) },
    !model() && el("option", { value: "" }, "Choose a model"), kept.map(option), deleted.length && el("optgroup", { label: "Deleted" }, deleted.map(option)),
  );
}

function askName(purpose) {
  naming = purpose;
  delete store.errors.name;
  redraw();
  byId("naming").showModal();
  byId("model-name").select();
}

function nameForm() {
  const isNew = naming === "new", old = model()?.name, close = () => byId("naming").close();
  const submit = submitting(async ({ name, same }) => {
    const view = store.view, made = await send("name", isNew ? "models" : modelPath("/rename"), { name, like: same ? old : "" });
    if (!made) return;
    close();
    setView(isNew ? viewWith({ model: made.name, step: same ? "fit" : "data" }, "") : viewWith({ model: made.name }, view));
  });
  return el(
    "form", { class: "stack", submit },
    el("div", { class: "field" }, el("label", { for: "model-name" }, isNew ? "Name of the new model" : "New name"), el("input", { id: "model-name", name: "name", value: isNew ? "model" : old, "data-drawn": true, autocomplete: "off" })),
    isNew && old && el("label", { class: "tick" }, el("input", { type: "checkbox", name: "same", checked: true, "data-drawn": true }), el("span", {}, "Use the same files, tags and periods as ", name(old))),
    errorAt("name"),
    el("p", { class: "row" }, el("button", { class: "primary" }, isNew ? "Create" : "Rename"), button("Cancel", close), isNew && button("Load the demo's plants", () => (close(), loadDemo()), { class: "link" })),
  );
}

const deleteModel = () => undoable(`Deleted ${model().name}.`, "notice", modelPath(), { deleted: true }, { deleted: false });

const deletedModel = () => el(
  "main", { class: "empty", id: "deleted-model" },
  muted(name(model().name), " is deleted. The fleet no longer fits it, and its attempts are kept."),
  button("Restore it", () => edit("notice", { deleted: false }), { class: "primary" }),
);

function notice({ text, undo }) {
  const takeBack = () => ((store.notice = null), undo());
  return el("p", { class: "notice" }, name(text), undo && button("Undo", takeBack, { id: "undo", class: "link", title: "Ctrl+Z" }));
}

let listedTags;
const suggest = (id, values) => byId(id).replaceChildren(...values.map((value) => el("option", { value })));

function draw() {
  if (!store.state) return show(byId("page"), store.fault && el("p", { id: "fault", role: "alert" }, store.fault));
  show(byId("page"), page());
  const tags = model() && store.view.get("step") === "fit" && loadTags().data?.tags;
  if (!tags || tags === listedTags) return;
  listedTags = tags;
  suggest("tag-names", tags.map((tag) => tag.name));
  suggest("tag-signs", tags.flatMap((tag) => [`${tag.name}=+`, `${tag.name}=-`]));
}

// Taking a field out of the page ends its focus, which may ask for another drawing in the middle of this one.
let drawings = 0;
addEventListener("redraw", () => {
  if (drawings++) return;
  try {
    for (let done = 0; done < drawings; ) (done = drawings), draw();
  } finally {
    drawings = 0;
  }
});
addEventListener("hashchange", () => setView(new URLSearchParams(location.hash.slice(1)), "none"));
addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => key === "z" && (ctrlKey || metaKey) && !target.matches("input:not([type=checkbox])") && byId("undo")?.click());

async function poll(since = 0) {
  const isDue = store.state?.runs.some(isActive) || since >= POLL;
  if (isDue && !document.hidden && !store.busy.size) await refresh(), (since = 0);
  setTimeout(poll, POLL_WHILE_FITTING, since + POLL_WHILE_FITTING);
}

store.forms = await ask("forms");
store.state = await ask("state").catch((fault) => void (store.fault = fault.message));
if (store.state && !model()) {
  const first = store.state.models.find(({ choices }) => !choices.deleted), last = lastView();
  setView(store.state.models.some(({ name }) => name === last.get("model")) ? last : viewWith({ model: first?.name }, ""), "replace");
}
redraw();
loadPlotly().then(() => suggest("zones", ["UTC", ...Intl.supportedValuesOf("timeZone")]));
poll();
