// Step 1: the files, how they were understood, and what is wrong with each tag.

import { count, el, number } from "./dom.js";
import { fields, hasTrouble } from "./fields.js";
import { filePicker } from "./files.js";
import { button, errorAt, matcher, muted, name, namedIn, problem, sentence, table, verdictBox, waiting } from "./parts.js";
import { edit, href, load, loadFindings, loadTags, model, modelPath, openModel, redraw, send, store } from "./store.js";

const ROLES = {
  files: { title: "Historian export", help: "CSV, Excel or Parquet, just as it was saved." },
  lab: { title: "Lab sheet", help: "Only needed for a soft sensor." },
  events: { title: "Events" },
};
const FOR_TIMES = ["time", "rows_every"];
const ROWS_AT_FIRST = 100;
let search = "", rowsShown = ROWS_AT_FIRST;

function source(key) {
  const { title, help } = ROLES[key];
  const picker = filePicker({ key, several: true }, model()?.choices[key], { id: `field-${key}`, "aria-label": title });
  return el("section", { class: "panel source", id: `source-${key}` }, el("h3", {}, title), muted(help), picker, errorAt(key));
}

export async function loadDemo() {
  const made = await send("demo", "demo");
  if (made) openModel(made.name, { step: "trends" });
}

const demoButton = () => button(store.busy.has("demo") ? "Simulating the plants…" : "Load the demo's plants", loadDemo, { id: "demo", disabled: store.busy.has("demo") });

export const welcome = () => el(
  "main", { class: "welcome", id: "welcome" },
  el("h1", {}, "From an export to a tested model"),
  muted("Look at the trends, fit a soft sensor, a monitor, a classifier or a controller, and see how it does on later data. Your files stay on this computer, and are never changed."),
  el("div", { class: "sources" }, source("files"), source("lab")),
  el("p", { class: "row" }, el("span", { class: "muted" }, "No files at hand?"), demoButton()),
  errorAt("demo"),
  el("small", {}, "Your work is saved in ", name(store.state.folder)),
);

export function dataStep() {
  const { choices } = model();
  const isRead = choices.files && loadPreview("files").data?.header;
  return el(
    "main", { class: "data", id: "data" },
    el("aside", {}, source("files"), source("lab"), isRead && el("a", { class: "button primary", href: href({ step: "trends" }) }, "Next: look at the trends")),
    el("div", { class: "stack" }, Object.keys(ROLES).filter((role) => choices[role]).map(understood), isRead && findings(),
      !choices.files && el("section", { class: "panel empty" }, muted("Choose a historian export to begin."))),
  );
}

const loadPreview = (role, answer = "") => load(modelPath(`/preview/${role}${answer}`), model().versions[role]);

function understood(role) {
  const { data, error } = loadPreview(role), prefix = role === "files" ? "" : `${role}_reading.`;
  // The time zone must be the same for all files, so it is asked for only once.
  const specs = store.forms.reading.filter(({ key }) => role === "files" || key !== "timezone");
  const named = data?.question && !data.answers.length ? namedIn(data.question, specs) : data?.has_times === false && role !== "events" ? specs.filter(({ key }) => FOR_TIMES.includes(key)) : [];
  const given = Object.keys(role === "files" ? model().choices : model().choices[`${role}_reading`] ?? {});
  const inView = specs.filter((spec) => named.includes(spec) || given.includes(spec.key)), folded = specs.filter((spec) => !inView.includes(spec));
  return el(
    "section", { class: "panel", id: `understood-${role}` },
    el("header", {}, el("h3", {}, ROLES[role].title), data?.size && el("span", { class: "muted" }, data.size)),
    problem(error), !data && !error && waiting("Reading…"),
    data?.question && [el("p", { class: "remark uncertain", role: "alert" }, sentence(data.question)), el("div", { class: "answers" }, data.answers.map((each, at) => answer(role, each, at))), errorAt(`answer-${role}`)],
    data?.header && [firstRows(data), el("ul", { class: "notes" }, data.notes.map((note) => el("li", {}, sentence(note))))],
    inView.length && fields(inView, prefix),
    el("details", { id: `reading-${role}`, open: hasTrouble(folded, prefix) }, el("summary", {}, "Read it in another way"), fields(folded, prefix)),
  );
}

function answer(role, { label, set }, at) {
  const { data, error } = loadPreview(role, `?answer=${at}`);
  return el(
    "div", { class: "answer" },
    el("header", {}, button(name(label), () => edit(`answer-${role}`, { set }), { class: "primary" }), data?.size && el("span", { class: "muted" }, data.size)),
    data?.header ? firstRows(data, 4) : data ? muted("Then: ", sentence(data.question)) : problem(error) || waiting("Reading it this way…"),
  );
}

function firstRows({ header, units, rows, skips_rows }, most = header.length) {
  const shown = skips_rows ? [...rows.slice(0, -1), header.map((_, at) => (at ? "" : "⋮")), rows.at(-1)] : rows;
  const names = header.map((each, at) => [name(each), units[at] && el("small", {}, units[at])]);
  return el("div", { class: "preview" }, table(names.slice(0, most), shown.map((row) => row.slice(0, most))));
}

function findings() {
  const { data, error } = loadFindings(), about = new Map(loadTags().data?.tags.filter((tag) => !tag.is_lab).map((tag) => [tag.name, tag]));
  if (!data) return el("section", { class: "panel", id: "findings" }, problem(error) || waiting("Looking for faults in each tag…"));
  const isMatch = matcher(search);
  const tags = data.tags.filter((tag) => isMatch(`${tag.name} ${about.get(tag.name)?.description} ${tag.remarks}`));
  tags.sort((one, other) => Boolean(other.faults.length) - Boolean(one.faults.length));
  const row = (tag) => [
    [el("a", { href: href({ step: "trends", tag: `tag:${tag.name}`, layout: null, start: null, end: null }) }, name(tag.name)), el("small", {}, about.get(tag.name)?.description)],
    about.get(tag.name)?.unit, ...tag.figures.map((figure) => (figure === null ? "" : number(figure))), ...tag.shares,
    el("span", { class: tag.faults.length ? "fault" : "muted" }, tag.remarks),
  ];
  const input = (event) => ((search = event.target.value), redraw());
  return el(
    "section", { class: "panel", id: "findings" },
    el("header", {}, el("h3", {}, "Tags"), el("span", { class: "muted" }, data.extent),
      el("input", { id: "find-fault", type: "search", placeholder: "Search", "aria-label": "Search the tags", value: search, input })),
    verdictBox(data.verdict),
    table(["Tag", "Unit", "Lowest", "Median", "Highest", "Bad", "Missing", "Remarks"], tags.slice(0, rowsShown).map(row), ["name", "", ...Array(5).fill("figure"), "words"]),
    tags.length > rowsShown && button(`Show all ${count(tags.length, "tag")}`, () => ((rowsShown = Infinity), redraw()), { class: "link" }),
  );
}
