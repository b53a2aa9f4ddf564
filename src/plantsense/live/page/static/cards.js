// One card for each model. Its first output column decides the headline and the charts.

import { laneChart, lineChart } from "./chart.js";
import { ask, el, modelPath, number, pill, shortStamp, show } from "./dom.js";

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

export const listed = (text) => text.split(";").join(", ");

function badges(model, now) {
  const { status } = model.output, state = model.loop?.state;
  return [
    model.shelved_until && pill(`shelved until ${shortStamp(model.shelved_until, now)}`),
    model.alarm && pill("alarm", model.shelved_until ? "" : "bad solid"),
    state && pill(state, { engaged: "accent", disengaged: "uncertain" }[state]),
    pill(status, status),
  ];
}

function remarks({ output, columns, verdict, accuracy, notices, loop }) {
  const remark = (text, tone) => text && el("p", { class: `remark ${tone}` }, text);
  const errors = accuracy && `RMSE ${number(accuracy.error, 2)} on the last ${accuracy.results} lab results, ${number(accuracy.expected, 2)} when fitted`;
  const decay = {
    worse: `Accuracy has decayed: ${errors}. Fit it again on newer data.`,
    "maybe worse": `Accuracy may have decayed: ${errors}. This could still be chance.`,
  }[accuracy?.state];
  const texts = columns.slice(1).filter((name) => output[name] && typeof output[name] === "string");
  return [
    texts.map((name) => remark(`${name}: ${listed(output[name])}`, "plain")),
    remark(output.reason, output.status),
    loop && remark(loop.note, "plain"),
    decay ? remark(decay, "uncertain") : remark(errors, "plain"),
    remark([`Test at the fit: ${verdict.level}.`, verdict.headline, ...verdict.reasons].join(" "), TONES[verdict.level]),
    notices.filter((text) => !text.endsWith(verdict.headline)).map((text) => remark(text, "uncertain")),
  ].flat();
}

export class Card {
  constructor(model) {
    this.badges = el("span", { class: "badges" });
    this.headline = el("div", { class: "headline" });
    this.charts = el("div", { class: "charts" });
    this.remarks = el("div");
    this.title = el("h3", {}, model.name);
    this.node = el(
      "article", { class: "panel card", "data-model": model.name },
      el("header", {}, this.title, el("span", { class: "muted" }, model.job), this.badges),
      this.headline, this.charts, this.remarks, model.analyses.length && this.labForm(model),
    );
    this.drawnAt = -Infinity;
  }

  update(model, now) {
    this.model = model;
    const [value, unit, caption] = viewOf(model).headline(model);
    this.title.title = `Model ${model.fingerprint.slice(0, 12)}`;
    show(this.badges, badges(model, now));
    show(this.headline, el("strong", {}, value, unit && el("small", {}, unit)), el("span", { class: "muted" }, caption));
    show(this.remarks, remarks(model));
    this.node.classList.toggle("alarming", Boolean(model.alarm && !model.shelved_until));
  }

  matches(text) {
    const { name, job, subject } = this.model;
    return `${name} ${job} ${subject} ${this.badges.textContent}`.toLowerCase().includes(text.toLowerCase());
  }

  async draw(over) {
    this.drawnAt = performance.now();
    const trend = await ask(modelPath(this.model.name, `trend?over=${over}`));
    // An output that holds still is journalled once a minute.
    const outputs = { rows: trend.outputs, gap: 2.5 * Math.max(trend.every, 60e6) };
    const width = this.charts.clientWidth;
    if (width) this.charts.replaceChildren(...viewOf(this.model).charts(trend, outputs, width, this.model));
  }

  labForm({ name, analyses }) {
    const field = (label, input) => el("label", {}, label, input);
    const analysis = el("select", { name: "analysis" }, analyses.map((each) => el("option", { value: each }, each)));
    // Empty on purpose: a result belongs to when it was sampled, which is seldom now.
    const sampled = el("input", { name: "sampled", type: "datetime-local", required: "" });
    const value = el("input", { name: "value", type: "number", step: "any", required: "" });
    const reply = el("output");
    const submit = async (event) => {
      event.preventDefault();
      try {
        await ask(modelPath(name, "lab"), { analysis: analysis.value, sampled: sampled.value, value: value.valueAsNumber });
        reply.className = "";
        reply.textContent = `Saved ${value.value} for ${sampled.value.replace("T", " ")}. To correct it, give the same time again.`;
        value.value = "";
        this.drawnAt = -Infinity;
      } catch (fault) {
        reply.className = "bad";
        reply.textContent = `Not saved. ${fault.message}`;
      }
    };
    return el(
      "details", {}, el("summary", {}, "Enter a lab result"),
      el("form", { submit }, analyses.length > 1 && field("Analysis", analysis), field("Sampled at", sampled),
        field("Result", value), el("button", { class: "primary" }, "Save"), reply),
    );
  }
}
