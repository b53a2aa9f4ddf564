// Drawing the trends with plotly, and the pointer and the keys on them.

import { parseTime, rounded, timeText } from "./clock.js";
import { byId, el, number } from "./dom.js";
import { button, name } from "./parts.js";
import { cancelSelection, startSelection } from "./periods.js";
import { ask, loadFindings, model, modelPath, redraw } from "./store.js";
import { keyOf, showTag } from "./tag_list.js";
import { pan, showPeriod, zoom } from "./zoom.js";

// As the style sheet has them, which places the headings and the shading over the plot.
const MARGIN = { l: 64, r: 12, t: 24, b: 38 };
const SHORTEST_DRAG = 4, REACH = 12; // pixels

let plotly;

// It keeps the browser busy for a second, which is best spent while the server reads the export.
export const loadPlotly = () => (plotly ??= new Promise((load) => document.head.append(el("script", { src: "plotly.min.js", load }))));
let wanted = null, drawn = null, isDrawing = false;

export const plotError = () => drawn?.error;

// True once something of this table has been drawn.
export function requestPlot(data, shown, layout, period) {
  const { versions, choices } = model(), isDrawn = drawn?.table === versions.files;
  const version = [versions, choices.when, choices.derive, choices.every, layout === "scatter" && data.skipped, isDrawn && !loadFindings().isLoading];
  wanted = shown.length ? { path: modelPath("/trend"), keys: shown.map(keyOf), layout, period, version, table: versions.files, hasTimes: data.has_times } : null;
  queueMicrotask(drawLatest);
  return isDrawn;
}

// One request at a time. What was asked for in the meantime is skipped, all but the last.
async function drawLatest() {
  const node = byId("figure"), area = byId("plot");
  if (isDrawing || !node || !wanted) return;
  const job = wanted, [start, end] = job.period;
  const size = { width: area.clientWidth, height: area.clientHeight };
  const key = JSON.stringify([job, size]);
  if (drawn?.key === key && drawn.node === node) return;
  isDrawing = true;
  const query = new URLSearchParams([
    ...job.keys.map((each) => ["tag", each]),
    ...Object.entries({ layout: job.layout, start, end, width: Math.max(size.width, 50), height: Math.max(size.height - MARGIN.b, 50) }),
  ]);
  try {
    const [answer] = await Promise.all([ask(`${job.path}?${query}`), loadPlotly()]);
    const { figure, lanes } = JSON.parse(JSON.stringify(answer), unpack);
    await Plotly.react(node, figure.data, fitted(figure.layout, job, size.width), { staticPlot: job.layout !== "scatter", displayModeBar: false, showTips: false });
    drawn = { ...job, key, node, lanes, figure };
  } catch (fault) {
    drawn = { ...job, key, node, error: fault.message };
  }
  isDrawing = false;
  node.dataset.shows = `${start}..${end}`;
  redraw();
}

function fitted(layout, { layout: kind, period, hasTimes }, width) {
  const height = layout.height - layout.margin.t - layout.margin.b + MARGIN.t + MARGIN.b;
  for (const [key, axis] of Object.entries(layout)) if (/^[xy]axis/.test(key)) Object.assign(axis, { automargin: false, exponentformat: "e", minexponent: 7 });
  for (const axis of Object.values(layout).filter((each) => each.ticktext)) axis.ticktext = axis.ticktext.map((text) => (text.length > 9 && !text.includes("&") ? `${text.slice(0, 8)}…` : text));
  if (kind !== "scatter") layout.xaxis.range = hasTimes ? period.map(timeText) : period;
  return Object.assign(layout, { width, height, margin: MARGIN, annotations: [], shapes: layout.shapes.map(withPath) });
}

const current = () => (drawn?.lanes && drawn.table === model().versions.files && drawn.node === byId("figure") ? drawn : null);

export function laneHeadings(data, shown) {
  const plot = current();
  if (!plot?.lanes.length || !shown.length) return null;
  const { layout } = plot.figure, inner = layout.height - MARGIN.t - MARGIN.b, panels = new Map();
  plot.lanes.forEach((lane, at) => {
    const tag = data.tags.find((each) => keyOf(each) === plot.keys[at]);
    if (tag) panels.set(lane.panel, [...(panels.get(lane.panel) ?? []), heading(data, tag, lane, at)]);
  });
  const top = (panel) => (1 - layout[`yaxis${panel > 1 ? panel : ""}`].domain[1]) * inner;
  return el("div", { id: "headings" }, [...panels].map(([panel, items]) => el("div", { class: items.length > 1 ? "several" : "", style: `top: ${top(panel)}px` }, items)));
}

function heading(data, tag, { colour }, at) {
  const key = keyOf(tag);
  return el(
    "span", { class: "heading", id: `heading-${key}`, style: `--tone: ${colour}` },
    el("b", { title: tag.name }, name(tag.name)), el("output", { id: `reading-${at}`, "data-drawn": true, "aria-live": "off" }),
    el("span", { class: "muted" }, name([tag.unit, tag.is_lab ? "lab" : tag.description].filter(Boolean).join(" · "))),
    button("×", () => showTag(data, key, false), { "aria-label": `Hide ${tag.name}` }),
  );
}

let dragFrom = null;

export function plotArea(data, [start, end], isOverTime, hasTags, children) {
  const width = () => byId("touch").clientWidth;
  const share = ({ clientX }) => Math.min(Math.max((clientX - byId("touch").getBoundingClientRect().left) / width(), 0), 1);
  const timeAt = (at) => (data.has_times ? rounded(start + at * (end - start), (end - start) / width()) : Math.round(start + at * (end - start)));
  const band = (from, to) => Object.assign(byId("band").style, { left: `${100 * Math.min(from, to)}%`, width: `${100 * Math.abs(to - from)}%` });
  const pointerdown = (event) => {
    if (event.button) return;
    cancelSelection();
    dragFrom = share(event);
    event.currentTarget.setPointerCapture(event.pointerId);
  };
  const pointermove = (event) => {
    const at = share(event);
    if (dragFrom !== null) band(dragFrom, at);
    showReadings(at, timeAt(at), (REACH * (end - start)) / width());
  };
  const pointerup = (event) => {
    if (dragFrom === null) return;
    const edges = [dragFrom, share(event)].sort((one, other) => one - other);
    dragFrom = null;
    band(0, 0);
    if ((edges[1] - edges[0]) * width() < SHORTEST_DRAG) return;
    if (data.has_times) startSelection(edges.map(timeAt));
    else showPeriod(data, edges.map(timeAt));
  };
  const wheel = (event) => {
    event.preventDefault();
    const pixels = event.deltaMode ? 30 : 1, sideways = event.shiftKey ? event.deltaY || event.deltaX : event.deltaX;
    if (Math.abs(sideways) >= Math.abs(event.deltaY)) pan(data, (sideways * pixels) / width());
    else zoom(data, Math.exp((event.deltaY * pixels) / 350), share(event), "replace");
  };
  const keydown = (event) => {
    const action = {
      ArrowLeft: () => pan(data, -0.2), ArrowRight: () => pan(data, 0.2), "+": () => zoom(data, 0.5), "=": () => zoom(data, 0.5),
      "-": () => zoom(data, 2), Home: () => showPeriod(data, data.span), Enter: () => data.has_times && startSelection([start, end]),
    }[event.key];
    if (action && !event.ctrlKey && !event.metaKey && !event.altKey) event.preventDefault(), action();
  };
  const touch = {
    id: "touch", tabindex: 0, role: "application", "aria-label": "Trends. Left and right arrows move, plus and minus zoom, Home shows all, Enter selects the period.",
    pointerdown, pointermove, pointerup, pointerleave: () => showReadings(), wheel, keydown, dblclick: () => showPeriod(data, data.span),
  };
  const height = current()?.figure.layout.height;
  return el(
    "div", { id: "plot", class: hasTags && !plotError() ? "" : "blank" },
    el(
      "div", { id: "sheet", style: height && `height: ${height}px` },
      el("div", { id: "figure", "data-drawn": true }),
      isOverTime && hasTags && el("div", touch, el("i", { id: "band", "data-drawn": true }), el("i", { id: "cursor", "data-drawn": true, hidden: true })),
      children,
    ),
  );
}

// Written straight into the page, since the pointer moves faster than the page is drawn.
function showReadings(at, time, reach) {
  const plot = current(), cursor = byId("cursor");
  if (!plot || !cursor) return;
  cursor.hidden = at === undefined;
  cursor.style.left = `${100 * at}%`;
  cursor.dataset.time = cursor.hidden ? "" : plot.hasTimes ? timeText(time) : `row ${time}`;
  cursor.classList.toggle("late", at > 0.85);
  plot.lanes.forEach(({ trace, states, offset, scale }, lane) => {
    const value = cursor.hidden ? NaN : nearest(plot.figure.data[trace], time, reach, plot.hasTimes ? parseTime : Number);
    const output = byId(`reading-${lane}`);
    if (output) output.textContent = Number.isNaN(value) ? "" : states?.[value] ?? number(offset + scale * value, 5);
  });
}

// A line has a reading anywhere along it, and a dot only near itself.
function nearest(trace, time, reach, parse) {
  if (!trace) return NaN;
  let low = 0, high = trace.x.length - 1;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (parse(trace.x[middle]) <= time) low = middle;
    else high = middle;
  }
  const [before, after] = [time - parse(trace.x[low]), parse(trace.x[high]) - time];
  const isOnLine = trace.mode === "lines" && before >= 0 && after >= 0 && !Number.isNaN(trace.y[low] + trace.y[high]);
  if (isOnLine && trace.line.shape === "hv") return trace.y[low];
  const row = Math.abs(before) <= Math.abs(after) ? low : high;
  return isOnLine || Math.min(Math.abs(before), Math.abs(after)) <= reach ? trace.y[row] : NaN;
}

addEventListener("resize", redraw);
