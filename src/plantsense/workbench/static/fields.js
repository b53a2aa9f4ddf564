// A declared option as a field of a form. Each change is saved at once.

import { el } from "./dom.js";
import { filePicker } from "./files.js";
import { button, errorAt, name } from "./parts.js";
import { ask, edit, loadTags, model, modelPath, redraw, refresh, store, undoable } from "./store.js";

const SAVE_AFTER = 700; // milliseconds without a key
const MOST_CHIPS = 12;
const inputId = (key) => `field-${key}`;

// `lab_reading.sheet` is a key too.
const chosen = (key) => key.split(".").reduce((value, part) => value?.[part], model().choices);

export function field(spec, { key = spec.key, label = spec.label, help = spec.help } = {}) {
  const control = spec.control === "file" ? filePicker : spec.several ? list : CONTROLS[spec.control];
  const id = inputId(key), shared = { id, "aria-describedby": `help-${key}`, "aria-invalid": key in store.errors };
  return el(
    "div", { class: `field ${spec.control}`, id: `about-${key}` },
    el("label", { for: id, title: spec.flags.join(" or ") }, label),
    control({ ...spec, key }, chosen(key), shared),
    errorAt(key),
    help && el("small", { id: `help-${key}` }, help),
  );
}

export const fields = (specs, prefix = "") => el("div", { class: "fields" }, specs.map((spec) => field(spec, { key: prefix + spec.key })));

export const hasTrouble = (specs, prefix = "") => specs.some(({ key }) => prefix + key in store.errors);

async function save(key, value) {
  clearTimeout(typingTimers[key]);
  store.typed[key] = value;
  if (!(await edit(key, { set: { [key]: value } }))) return;
  if (store.typed[key] === value) delete store.typed[key];
  redraw();
}

const typingTimers = {};

// Half-typed text is often wrong, so a refusal is shown only when the field is left.
function saveSoon(key, value) {
  const path = modelPath();
  store.typed[key] = value;
  clearTimeout(typingTimers[key]);
  typingTimers[key] = setTimeout(() => ask(path, { set: { [key]: value } }).then(refresh, () => {}), SAVE_AFTER);
}

const typing = (key, read) => ({
  autocomplete: "off",
  spellcheck: "false",
  input: (event) => saveSoon(key, read(event.target)),
  change: (event) => save(key, read(event.target)),
  blur: (event) => key in store.typed && !store.busy.has(key) && !(key in store.errors) && save(key, read(event.target)),
});

const SUGGESTIONS = { timezone: "zones", plant_timezone: "zones", setpoint: "tag-names", sign: "tag-signs" };

function text({ key, default: usual }, value, shared) {
  const shown = store.typed[key] ?? value ?? "";
  return el("input", { ...shared, value: shown, placeholder: usual ?? "", list: SUGGESTIONS[key], ...typing(key, (input) => input.value) });
}

function range({ key }, value, shared) {
  const [low, high] = store.typed[key] ?? value ?? ["", ""];
  const read = (input) => [...input.parentElement.querySelectorAll("input")].map((each) => each.value);
  const handlers = typing(key, read);
  // With one end typed, the other is still to come.
  const change = (event) => read(event.target).filter(Boolean).length !== 1 && handlers.change(event);
  const blur = (event) => event.relatedTarget?.parentElement !== event.target.parentElement && handlers.blur(event);
  const end = (id, label, value) => el("input", { ...shared, ...handlers, change, blur, id, value, placeholder: label, "aria-label": `${key} ${label}` });
  return el("div", { class: "pair" }, end(shared.id, "low", low), "to", end(`${shared.id}-high`, "high", high));
}

const option = (value, label, current) => el("option", { value, selected: value === current }, label);

function choice({ key, names, default: usual }, value, shared) {
  const current = value ?? usual ?? "";
  const options = [usual === null && option("", "Automatic", current), ...names.map((each) => option(each, each, current))];
  return el("select", { ...shared, change: (event) => save(key, event.target.value) }, options);
}

function flag({ key, default: usual, flags }, value, shared) {
  if (usual !== null || flags.length < 2) {
    return el("input", { ...shared, type: "checkbox", checked: value ?? usual ?? false, change: (event) => save(key, event.target.checked || (usual === null ? null : false)) });
  }
  const current = `${value ?? null}`, options = { null: "Automatic", true: "Yes", false: "No" };
  const change = (event) => save(key, JSON.parse(event.target.value));
  return el("select", { ...shared, change }, Object.entries(options).map(([each, label]) => option(each, label, current)));
}

function tag({ key, required }, value = "", shared) {
  const tags = loadTags().data?.tags ?? [];
  const mayBeLab = model().goal === "sensor";
  const entry = (each) => option(each.name, [each.name, each.description].filter(Boolean).join(" – "), value);
  const group = (label, members) => members.length && el("optgroup", { label }, members.map(entry));
  const [lab, plant] = [tags.filter((each) => each.is_lab && mayBeLab), tags.filter((each) => !each.is_lab)];
  const isListed = !value || [...lab, ...plant].some((each) => each.name === value);
  return el(
    "select", { ...shared, change: (event) => save(key, event.target.value) },
    option("", required ? "Choose…" : "None", value), !isListed && option(value, value, value), group("Lab sheet", lab), group("Export", plant),
  );
}

const CONTROLS = { text, range, choice, flag, tag };

export function chips(key, items = []) {
  const remove = (item) => undoable(`Removed ${item}.`, key, modelPath(), { remove: { [key]: item } }, { add: { [key]: item } });
  const chip = (item) => el("li", {}, name(item), button("×", () => remove(item), { "aria-label": `Remove ${item}` }));
  const all = (some) => el("ul", { class: "chips" }, some.map(chip));
  if (items.length <= MOST_CHIPS) return items.length && all(items);
  return el("details", { id: `chips-${key}` }, el("summary", {}, `${items.length.toLocaleString("en")} chosen`), all(items));
}

// `added` is told of each item, once it is saved.
export function listInput(key, more = {}, added = () => {}) {
  const add = async ({ target }) => {
    const item = target.value;
    if (store.busy.has(key)) return;
    delete store.errors[key];
    if (!item.trim()) return void (delete store.typed[key], redraw());
    store.typed[key] = item;
    if (!(await edit(key, { add: { [key]: item } }))) return;
    delete store.typed[key];
    if (target.value === item) target.value = "";
    added(item);
  };
  return el("input", { id: inputId(key), autocomplete: "off", spellcheck: "false", placeholder: "Type, then press Enter", change: add, keydown: (event) => event.key === "Enter" && add(event), ...more });
}

function list({ key, control }, items, shared) {
  return [listInput(key, { ...shared, list: control === "tag" ? "tag-names" : SUGGESTIONS[key] }), chips(key, items)];
}
