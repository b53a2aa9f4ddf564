// What the page knows, and its requests. The choices live in the server's files, and the view in
// the address, so that a reload, Back and a second tab lose nothing.

import { request } from "./dom.js";

const SILENCE = "The workbench does not answer. Start it again with the same command; your work is saved.";
const NOTICE_LASTS = 12_000, MOST_LOADED = 40;

export const store = {
  forms: null,
  state: null,
  view: new URLSearchParams(location.hash.slice(1)),
  errors: {}, // by the field or the button where each arose
  typed: {}, // text that is not saved, by field
  busy: new Set(),
  notice: null,
  fault: "",
};

export const ask = (path, body, options) => request(path, body, SILENCE, options);
export const redraw = () => dispatchEvent(new Event("redraw"));

export const model = () => store.state.models.find(({ name }) => name === store.view.get("model"));
export const goal = (name = model()?.goal) => store.forms.goals.find((each) => each.name === name);
export const modelPath = (rest = "") => `models/${encodeURIComponent(store.view.get("model"))}${rest}`;
export const runsOfModel = () => store.state.runs.filter((run) => run.model === store.view.get("model"));
export const isActive = (run) => ["waiting", "running"].includes(run.state);

export function viewWith(changes, from = store.view) {
  const view = new URLSearchParams(from);
  for (const [key, value] of Object.entries(changes)) {
    view.delete(key);
    for (const each of [value ?? []].flat()) view.append(key, each);
  }
  return view;
}

export const href = (changes) => `#${viewWith(changes)}`;

const viewKey = (name) => `${store.state?.folder}|${name}`;
export const lastView = (name = "") => new URLSearchParams(localStorage.getItem(viewKey(name)) ?? "");

let addressTimer;

export function setView(view, history = "push") {
  if (view.get("model") !== store.view.get("model")) Object.assign(store, { errors: {}, typed: {} });
  if (view.get("step") !== store.view.get("step") && history === "none") store.notice = null;
  store.view = view;
  const write = () => {
    if (history !== "none") window.history[`${history}State`](null, "", `#${view}`);
    for (const name of ["", view.get("model") ?? ""]) localStorage.setItem(viewKey(name), view);
  };
  clearTimeout(addressTimer);
  // Browsers limit how often the address may change, and a mouse wheel is faster than that.
  if (history === "replace") addressTimer = setTimeout(write, 150);
  else write();
  redraw();
}

export const go = (changes, history) => setView(viewWith(changes), history);
export const openModel = (name, changes = {}) => setView(viewWith({ model: name, ...changes }, lastView(name)));

let latestRefresh = 0;

export async function refresh() {
  const own = ++latestRefresh, before = JSON.stringify([store.state, store.fault]);
  const [state, fault] = await ask("state").then((state) => [state, ""], (fault) => [store.state, fault.message]);
  if (own !== latestRefresh) return;
  if (store.fault && !fault) loaded.clear();
  Object.assign(store, { state, fault });
  if (JSON.stringify([state, fault]) !== before) redraw();
}

let queue = Promise.resolve();

// One after another, so that a fit comes after the edit that was made just before it.
// The result is that of `work`, or null if it failed; its error is then shown at `place`.
export function act(place, work, { atField = false } = {}) {
  store.busy.add(place);
  redraw();
  return (queue = queue.then(async () => {
    let result = null;
    try {
      result = await work();
      delete store.errors[place];
    } catch (fault) {
      const field = atField && fault.field;
      if (field) delete store.errors[place];
      store.errors[field || place] = fault.message;
    }
    // The next poll must not overtake this one, or the caller would see the state from before.
    const state = await ask("state").catch(() => store.state);
    latestRefresh++;
    store.state = state;
    store.busy.delete(place);
    redraw();
    return result;
  }));
}

export function send(place, path, body = {}, options = {}) {
  return act(place, () => ask(path, body), options);
}

export const edit = (place, change) => send(place, modelPath(), change);

// An edit that takes something away, with a notice from which it can be put back.
export async function undoable(text, place, path, body, undo) {
  const home = modelPath();
  if (await send(place, path, body)) notify(text, undo.call ? undo : () => send("notice", home, undo));
}

export function notify(text, undo) {
  const notice = (store.notice = { text, undo });
  setTimeout(() => store.notice === notice && ((store.notice = null), redraw()), NOTICE_LASTS);
  redraw();
}

const loaded = new Map();

// The answer to a GET, as {data, error, isLoading}. It is asked again when `version` changes, and
// keeps its data in the meantime while `basis` is the same.
export function load(path, version = "", basis = version) {
  const old = loaded.get(path);
  if (old?.version === version) return old;
  const entry = { version, basis, isLoading: true, data: old?.basis === basis ? old.data : undefined };
  loaded.delete(path);
  loaded.set(path, entry);
  if (loaded.size > MOST_LOADED) loaded.delete(loaded.keys().next().value);
  ask(path)
    .then((data) => ({ data }), (fault) => ({ data: undefined, error: fault.message }))
    .then((outcome) => (Object.assign(entry, outcome, { isLoading: false }), redraw()));
  return entry;
}

export function loadTags() {
  const { choices, versions } = model();
  if (!choices.files) return {};
  return load(modelPath("/tags"), JSON.stringify([choices, versions]), versions.files);
}

export const loadFindings = () => load(modelPath("/findings"), model().versions.files);
