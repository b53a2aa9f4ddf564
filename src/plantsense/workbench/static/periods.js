// Periods on the trends: selecting one, leaving it out or labelling it, and taking that back.

import { lengthText, parseTime, timeText } from "./clock.js";
import { byId, el } from "./dom.js";
import { button, errorAt, name, submitting } from "./parts.js";
import { edit, model, modelPath, notify, redraw, send, store, undoable } from "./store.js";
import { colourOf } from "./tag_list.js";
import { placed, showPeriod } from "./zoom.js";

const MOST_MARKS = 300;
let selection = null;

export function startSelection([start, end]) {
  selection = { start, end, model: model().name, texts: [start, end].map(timeText) };
  delete store.errors.period;
  redraw();
  byId("zoom-to")?.focus();
}

export function cancelSelection() {
  if (!selection) return;
  selection = null;
  redraw();
  byId("touch")?.focus({ preventScroll: true });
}

const labelNames = (data) => [...new Set(data.labels.map(({ label }) => label))].sort();

function marksInView(data, [start, end]) {
  const names = labelNames(data), colours = store.forms.colours.length;
  const labels = data.labels.map((each) => ({ ...each, tone: colourOf((names.indexOf(each.label) + 1) % colours) }));
  return [...data.skipped, ...labels].filter((each) => each.end >= start && each.start <= end).slice(0, MOST_MARKS);
}

const markStyle = (mark, period) => `${placed(mark, period)}; --tone: ${mark.tone ?? "var(--muted)"}`;

export function shading(data, period) {
  const shade = (mark) => el("i", { class: mark.label ? "" : "skipped", style: markStyle(mark, period) });
  const selected = selection?.model === model().name && el("i", { id: "selected", style: placed(selection, period) });
  return el("div", { id: "shading" }, marksInView(data, period).map(shade), selected);
}

export function marksBar(data, period) {
  const mark = (each) => {
    const text = each.label ?? "left out", span = `${timeText(each.start)} to ${timeText(each.end)}`;
    const more = { style: markStyle(each, period), title: `${text}: ${span}\nClick to remove`, "aria-label": `Remove ${text}, ${span}` };
    return button([name(text), el("span", {}, "×")], () => remove(each), more);
  };
  return el("div", { id: "marks" }, marksInView(data, period).map(mark), errorAt("marks"));
}

function remove({ key, item, label, start }) {
  const { events = null, events_reading = null } = model().choices;
  if (label) return undoable(`Removed the label ${label}.`, "marks", modelPath("/unlabel"), { start, label }, { set: { events, events_reading } });
  const [change, undo] = key === "skip" ? [{ remove: { skip: item } }, { add: { skip: item } }] : [{ set: { [key]: null } }, { set: { [key]: item } }];
  undoable("That period is used again.", "marks", modelPath(), change, undo);
}

export function selectionMenu(data, period) {
  if (selection?.model !== model().name) return null;
  const { start, end, texts } = selection, text = texts.join(".."), home = modelPath();
  const done = (message, undo) => (saved) => saved && (cancelSelection(), notify(message, () => send("notice", home, undo)));
  const leaveOut = () => edit("period", { add: { skip: text } }).then(done("That period is left out of the fit.", { remove: { skip: text } }));
  const { events = null, events_reading = null } = model().choices;
  const label = submitting(({ label }) => send("period", modelPath("/label"), { period: text, label }).then(done(`Labelled as ${label}.`, { set: { events, events_reading } })));
  const edge = (at, title) => {
    const input = ({ target }) => {
      texts[at] = target.value.trim();
      const [from, to] = texts.map(parseTime);
      if (from < to) Object.assign(selection, { start: from, end: to });
      redraw();
    };
    return el("input", { id: `edge-${at}`, value: texts[at], "aria-label": title, input, spellcheck: "false", autocomplete: "off" });
  };
  // Beside the period, on the side that has more room.
  const [left, right] = [start, end].map((time) => (100 * (time - period[0])) / (period[1] - period[0]));
  const place = left > 100 - right ? `calc(${left}% - 340px)` : `calc(${right}% + 64px)`;
  return el(
    "div", { id: "selection", class: "panel", role: "dialog", "aria-label": "The selected period", style: `--at: ${place}`, keydown: ({ key }) => key === "Escape" && cancelSelection() },
    el("div", { class: "pair" }, edge(0, "From"), "to", edge(1, "To")),
    el(
      "div", { class: "row" },
      button("Zoom in", () => (showPeriod(data, [start, end]), cancelSelection()), { id: "zoom-to", class: "primary" }),
      button("Leave out", leaveOut, { id: "leave-out" }),
      el("span", { class: "muted" }, lengthText(end - start)),
      button("Cancel", cancelSelection, { class: "link" }),
    ),
    el(
      "form", { class: "row", submit: label },
      el("input", { name: "label", list: "label-names", placeholder: "A state or a fault, such as leak", "aria-label": "Label", autocomplete: "off" }),
      el("datalist", { id: "label-names" }, labelNames(data).map((each) => el("option", { value: each }))),
      el("button", {}, "Label"),
    ),
    errorAt("period"),
  );
}
