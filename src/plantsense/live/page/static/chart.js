// Trends as SVG. A line is broken wherever there was no answer.

import { el, number, svg } from "./dom.js";
import { stamp, zoneOffset } from "./site.js";

const MINUTE = 60e6, DAY = 1440 * MINUTE;
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880].map((m) => m * MINUTE);
const LEFT = 46, RIGHT = 10, TOP = 8, AXIS = 22;

// Runs of rows that have a number under `key`. Each row holds until the next, if that is near.
function runs({ rows, key, gap }, end, has = (cell) => typeof cell === "number") {
  const found = [];
  let run = null;
  rows.forEach((row, at) => {
    if (!has(row[key])) return void (run = null);
    const next = rows[at + 1]?.time ?? end, near = next - row.time <= gap;
    if (!run) found.push((run = []));
    run.push({ ...row, until: near ? next : row.time });
    if (!near) run = null;
  });
  return found;
}

function frame(trend, width, height, hasAxis) {
  const bottom = height - (hasAxis ? AXIS : 4), length = trend.end - trend.start;
  const x = (time) => LEFT + Math.max((time - trend.start) / length, 0) * (width - LEFT - RIGHT);
  const root = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Trend" });
  const step = TIME_STEPS.find((each) => length / each <= width / 70) ?? length;
  const offset = zoneOffset(trend.end);
  for (let time = Math.ceil((trend.start + offset) / step) * step - offset; time <= trend.end; time += step) {
    root.append(svg("line", { class: "grid", x1: x(time), x2: x(time), y1: TOP, y2: bottom }));
    const label = step >= DAY ? stamp(time + DAY / 12).slice(5, 10) : stamp(time).slice(11, 16);
    if (hasAxis && x(time) < width - 16) root.append(svg("text", { class: "middle", x: x(time), y: height - 6 }, label));
  }
  for (const { began, ended } of trend.episodes) {
    const wide = Math.max(x(ended ?? trend.end) - x(began), 2);
    root.append(svg("rect", { class: "episode", x: x(began), width: wide, y: TOP, height: bottom - TOP }));
  }
  return { root, x, bottom, time: (at) => trend.start + ((at - LEFT) / (width - LEFT - RIGHT)) * length };
}

function valueScale({ root, bottom }, width, values) {
  let low = Math.min(...values), high = Math.max(...values);
  const margin = (high - low) * 0.06 || Math.abs(high) * 0.05 || 1;
  [low, high] = [low - (low ? margin : 0), high + margin];
  const rough = (high - low) / Math.max((bottom - TOP) / 30, 2.5), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((each) => each * power >= rough);
  const y = (value) => bottom - ((value - low) / (high - low)) * (bottom - TOP);
  for (let count = 0, tick = Math.ceil(low / step) * step; count < 12 && tick <= high; count++, tick += step) {
    const rounded = Math.round(tick / step) * step;
    const label = Math.abs(rounded) >= 1e6 ? rounded.toExponential(1) : `${Number(rounded.toPrecision(7))}`;
    root.append(
      svg("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(tick), y2: y(tick) }),
      svg("text", { class: "end", x: LEFT - 7, y: y(tick) + 4 }, label),
    );
  }
  return y;
}

function shapes(series, end, x, y) {
  const { kind, key, rows } = series;
  if (kind === "dots") return rows.map((row) => svg("circle", { class: kind, cx: x(row.time), cy: y(row[key]), r: 3.5 }));
  const edge = (run, name) => [...run.map((row) => [row.time, row[name]]), [run.at(-1).until, run.at(-1)[name]]];
  const path = (points) => `M${points.map(([time, value]) => `${x(time).toFixed(1)} ${y(value).toFixed(1)}`).join("L")}`;
  const outline = (run) => (series.to ? `${path([...edge(run, key), ...edge(run, series.to).reverse()])}Z` : path(edge(run, key)));
  return [svg("path", { class: kind, d: runs(series, end).map(outline).join("") })];
}

function nearest(rows, time) {
  return rows.reduce((best, row) => (Math.abs(row.time - time) < Math.abs(best.time - time) ? row : best), rows[0]);
}

function legendText(series, row) {
  if (!row) return series.name;
  const cell = row[series.key];
  const value = typeof cell === "string" ? cell : number(cell);
  return `${series.name} ${value}${series.to ? ` to ${number(row[series.to])}` : ""}`;
}

// The legend gives the values under the pointer.
function withLegend(plot, all, width) {
  const named = all.filter((series) => series.name);
  const items = named.map((series) => el("span", { class: `key ${series.kind}` }, series.name));
  const when = el("span", { class: "when" }), cursor = svg("line", { class: "cursor", y1: TOP, y2: plot.bottom });
  const read = (time) => named.forEach((series, at) => {
    const row = time && nearest(series.rows, time), reach = series.gap ?? (plot.time(12) - plot.time(0));
    items[at].textContent = legendText(series, row && Math.abs(row.time - time) <= reach && row);
  });
  plot.root.addEventListener("pointermove", (event) => {
    const at = Math.min(Math.max(event.offsetX, LEFT), width - RIGHT);
    for (const side of ["x1", "x2"]) cursor.setAttribute(side, at);
    plot.root.append(cursor);
    when.textContent = stamp(plot.time(at)).slice(11);
    read(plot.time(at));
  });
  plot.root.addEventListener("pointerleave", () => (cursor.remove(), (when.textContent = ""), read(null)));
  return el("figure", {}, el("figcaption", {}, items, when), plot.root);
}

// Each series is {name, kind, rows, key, gap}, and a band has `to` too.
export function lineChart(trend, all, { width, height, hasAxis = true, limit = null }) {
  const plot = frame(trend, width, height, hasAxis);
  const cells = all.flatMap(({ rows, key, to }) => rows.flatMap((row) => [row[key], row[to]]));
  const values = cells.filter((cell) => typeof cell === "number");
  if (!values.length) return empty(plot, all, width);
  const y = valueScale(plot, width, limit === null ? values : [...values, 0, limit]);
  if (limit !== null) {
    plot.root.append(
      svg("line", { class: "limit", x1: LEFT, x2: width - RIGHT, y1: y(limit), y2: y(limit) }),
      svg("text", { x: LEFT + 4, y: y(limit) - 4 }, "limit"),
    );
  }
  plot.root.append(...all.flatMap((series) => shapes(series, trend.end, plot.x, y)));
  return withLegend(plot, all, width);
}

// One lane for each label that came up.
export function laneChart(trend, series, { width, height }) {
  const plot = frame(trend, width, height, true);
  const rows = runs(series, trend.end, (cell) => typeof cell === "string").flat();
  const labels = [...new Set(rows.map((row) => row[series.key]))].sort();
  if (!labels.length) return empty(plot, [series], width);
  const lane = (plot.bottom - TOP) / labels.length, thick = Math.min(Math.max(lane - 20, 2), 16);
  labels.forEach((label, at) => {
    const y = TOP + lane * (at + 0.5) + 6, own = rows.filter((row) => row[series.key] === label);
    const d = own.map((row) => `M${plot.x(row.time)} ${y - thick / 2}H${plot.x(row.until) + 0.5}v${thick}H${plot.x(row.time)}Z`).join("");
    plot.root.append(svg("path", { class: "lane", d }));
    if (lane > 14) plot.root.append(svg("text", { x: LEFT + 2, y: y - thick / 2 - 5 }, label));
  });
  return withLegend(plot, [series], width);
}

function empty(plot, all, width) {
  plot.root.append(svg("text", { class: "middle", x: width / 2, y: plot.bottom / 2 + 8 }, "No values in this period"));
  return withLegend(plot, all, width);
}
