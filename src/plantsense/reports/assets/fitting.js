"use strict";
// Plotly never wraps text. This wraps a figure's labels to the screen, and makes room for them.

const LINE = 16;
const LEGEND_ROW = 30;
const ruler = document.createElement("canvas").getContext("2d");

// Labels hold entities, as `literal` in chart.py writes them. Each is one character wide.
const CHARACTER = /&#?\w+;|\P{M}\p{M}*|./gsu;
const textWidth = (text) => ruler.measureText(text.replace(/&#?\w+;/g, "W")).width;

// A line ends after a space or a mark that divides a tag's name, or else wherever it is full.
function wrap(text, width) {
  const words = text.split(/(?<=[ _/\\]|\D[.:-])/);
  const parts = words.flatMap((word) => (textWidth(word) > width ? word.match(CHARACTER) : word));
  const lines = [""];
  for (const part of parts) {
    if (lines.at(-1) && textWidth((lines.at(-1) + part).trimEnd()) > width) lines.push("");
    lines[lines.length - 1] += part;
  }
  return lines;
}

function fitFigure({ data, layout }, width, legendHeight) {
  const { margin, annotations: headings } = layout;
  ruler.font = `${layout.font.size}px ${layout.font.family}`;
  for (const item of [...data, ...layout.shapes]) item.name = wrap(item.name, width - 60).join("<br>");

  const axes = headings.map((heading) => layout[heading.yref.replace(/y(\d*) domain/, "yaxis$1")]);
  const tickWidth = Math.min(0.36 * width, 260);
  const ticks = axes.map((axis) => (axis.ticktext ?? []).map((text) => wrap(text, tickWidth)));
  margin.l = Math.max(margin.l, ...ticks.flat(2).map((line) => textWidth(line) + 12));

  // From the top down: each panel's heading, then the panel.
  const designed = layout.height - margin.t - margin.b;
  margin.t += layout.showlegend ? legendHeight - LEGEND_ROW : 0;
  let added = 0;
  const edges = axes.map((axis, k) => {
    const heading = wrap(headings[k].text, width - 40);
    Object.assign(headings[k], { text: heading.join("<br>"), align: "left", xshift: 2 - margin.l });
    if (k) added += LINE * (heading.length - 1);
    else margin.t += LINE * (heading.length - 1);
    const [bottom, top] = axis.domain.map((share) => designed * (1 - share) + added);
    const needed = ticks[k].length * LINE * Math.max(0, ...ticks[k].map((lines) => lines.length));
    const growth = Math.max(0, needed - (bottom - top));
    if (axis.ticktext) axis.ticktext = ticks[k].map((lines) => lines.join("<br>"));
    added += growth;
    return [bottom + growth, top];
  });
  const inner = designed + added;
  axes.forEach((axis, k) => (axis.domain = edges[k].map((edge) => Math.max(0, 1 - edge / inner))));

  // Dates are wide, and plotly turns the labels if there are too many.
  if (layout.xaxis.type === "date") layout.xaxis.nticks = Math.max(4, Math.floor((width - margin.l) / 80));
  if (layout.xaxis.title) {
    const title = wrap(layout.xaxis.title.text, width - margin.l - margin.r);
    layout.xaxis.title.text = title.join("<br>");
    margin.b += LINE * (title.length - 1);
  }
  Object.assign(layout, { width, height: inner + margin.t + margin.b });
}
