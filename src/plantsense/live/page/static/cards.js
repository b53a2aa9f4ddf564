// One card for each model. Its first output column decides the headline and the charts.

import { ChangesPanel } from "./changes.js";
import { laneChart, lineChart } from "./chart.js";
import { el, number, pill, show } from "./dom.js";
import { LabPanel } from "./lab.js";
import { ask, listed, modelPath, shortStamp } from "./site.js";

const HEIGHT = 190;
const VIEWS = {
  estimate: {
    headline: ({ output, unit, subject }) => [
      number(output.estimate), unit,
      output.estimate === null ? subject : `${subject}, 90% within ${number(output.lower)} to ${number(output.upper)}`,
    ],
    charts: (trend, outputs, width) => [lineChart(trend, [
      { ...outputs, name: "90%", kind: "band", key: "lower", to: "upper" },
      { ...outputs, name: "Estimate", kind: "main", key: "estimate" },
      { rows: trend.lab, name: "Lab", kind: "dots", key: "value" },
    ], { width, height: HEIGHT })],
  },
  score: {
    headline: ({ output }) => [number(output.score, 3), "", "score, where 1 is the limit"],
    charts: (trend, outputs, width) =>
      [lineChart(trend, [{ ...outputs, name: "Score", kind: "main", key: "score" }], { width, height: HEIGHT, limit: 1 })],
  },
  label: {
    headline: ({ output }) =>
      [output.label ?? "–", "", !output.confidence ? "" : `confidence ${Math.floor(100 * output.confidence)}%`],
    charts: (trend, outputs, width) =>
      [laneChart(trend, { ...outputs, name: "Label", kind: "lanes", key: "label" }, { width, height: HEIGHT })],
  },
  output: {
    headline: ({ output, unit, subject, loop }) => [
      number(loop.measured), unit,
      `${subject}, set point ${number(loop.setpoint)}; ${loop.state === "engaged" ? "moving" : "would move"} ${loop.valve} to ${number(output.output)}`,
    ],
    charts: (trend, outputs, width, { subject, loop }) => {
      const read = { rows: trend.loop, gap: 2.5 * trend.every };
      return [
        lineChart(trend, [
          { ...read, name: "Set point", kind: "aim", key: "setpoint" },
          { ...read, name: subject, kind: "main", key: "measured" },
        ], { width, height: 88, hasAxis: false }),
        lineChart(trend, [
          { ...outputs, name: "Output", kind: "aim", key: "output" },
          { ...read, name: loop.valve, kind: "second", key: "applied" },
        ], { width, height: 84 }),
      ];
    },
  },
};

// For a column that has no view of its own.
const plainView = (key) => ({
  headline: ({ output, unit }) => [number(output[key]), unit, key],
  charts: (trend, outputs, width) => [lineChart(trend, [{ ...outputs, name: key, kind: "main", key }], { width, height: HEIGHT })],
});
const viewOf = ({ columns: [first] }) => VIEWS[first] ?? plainView(first);
const TONES = { good: "plain", doubtful: "uncertain", bad: "bad" };

export const headlineOf = (model) => viewOf(model).headline(model);

function badges({ shelved_until, troubles, loop }, { now, trouble_kinds }) {
  const kinds = new Set(troubles.map(({ kind }) => kind));
  return [
    shelved_until && pill(`shelved until ${shortStamp(shelved_until, now)}`),
    loop && !kinds.has(loop.state) && pill(loop.state, loop.state === "engaged" ? "accent" : ""),
    ...[...kinds].map((kind) => pill(kind, kind === "alarm" ? "bad solid" : trouble_kinds[kind])),
    !kinds.size && pill("good", "good"),
  ];
}

function remarks({ output, columns, changes, verdict, accuracy, troubles, loop }, { trouble_kinds }) {
  const remark = (text, tone) => text && el("p", { class: `remark ${tone}` }, text);
  const texts = columns.slice(changes ? columns.length : 1).filter((name) => output[name] && typeof output[name] === "string");
  // The outputs, the changes and the verdict say these.
  const others = troubles.filter(({ kind }) => !["alarm", "changed", "failed its test"].includes(kind));
  const plain = [loop?.note, accuracy?.text].filter((text) => text && !others.some((each) => each.text.includes(text)));
  return [
    texts.map((name) => remark(`${name}: ${listed(output[name])}`, "plain")),
    others.map(({ kind, text }) => remark(text, trouble_kinds[kind])),
    plain.map((text) => remark(text, "plain")),
    remark([`Test at the fit: ${verdict.level}.`, verdict.headline, ...verdict.reasons].join(" "), TONES[verdict.level]),
  ];
}

export class Card {
  constructor(model) {
    this.badges = el("span", { class: "badges" });
    this.headline = el("div", { class: "headline" });
    this.charts = el("div", { class: "charts" });
    this.remarks = el("div");
    this.changes = new ChangesPanel();
    this.title = el("h3", {}, model.name);
    this.lab = model.analyses.length ? new LabPanel(model, () => this.onLabChange()) : null;
    this.node = el(
      "article", { class: "panel card", "data-model": model.name, tabindex: -1 },
      el("header", {}, this.title, el("span", { class: "muted" }, model.job), this.badges),
      this.headline, this.charts, this.changes.node, this.remarks, this.lab?.node,
    );
    this.drawnAt = -Infinity;
  }

  update(model, site) {
    this.model = model;
    const [value, unit, caption] = headlineOf(model);
    this.title.title = `Model ${model.fingerprint.slice(0, 12)}`;
    show(this.badges, badges(model, site));
    show(this.headline, el("strong", {}, value, unit && el("small", {}, unit)), el("span", { class: "muted" }, caption));
    show(this.remarks, remarks(model, site));
    this.changes.update(model);
    this.lab?.update(model);
    this.node.classList.toggle("alarming", Boolean(model.alarm && !model.shelved_until));
  }

  onLabChange() {
    this.drawnAt = -Infinity;
    dispatchEvent(new Event("refresh"));
  }

  // A sticky header of `top` pixels must not cover the card.
  reveal(top) {
    if (this.model.troubles.some(({ kind }) => kind === "lab result held")) this.lab.node.open = true;
    scrollBy(0, this.node.getBoundingClientRect().top - top - 10);
    this.node.focus({ preventScroll: true });
  }

  async draw(over) {
    this.drawnAt = performance.now();
    const trend = await ask(modelPath(this.model.name, `trend?over=${over}`));
    // An output that holds still is journalled once a minute.
    const outputs = { rows: trend.outputs, gap: 2.5 * Math.max(trend.every, 60e6) };
    const width = this.charts.clientWidth;
    if (width) this.charts.replaceChildren(...viewOf(this.model).charts(trend, outputs, width, this.model));
  }
}
