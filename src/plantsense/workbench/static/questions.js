// Questions to a sensor, and names for discovered states.

import { el, number } from "./dom.js";
import { bar, commandBox, errorAt, muted, name, problem, submitting, table, waiting } from "./parts.js";
import { ask, go, load, redraw, send, store } from "./store.js";

export function gainsTab(run) {
  const { data, error } = load(`runs/${run.number}/gains`);
  if (!data) return problem(error) || waiting("Opening the model…");
  const units = new Map(data.inputs.map(({ tag, unit }) => [tag, unit])), largest = Math.max(...data.gains.map(({ share }) => share));
  const row = ({ cells: [tag, share, gain, margin, ...times], share: size }) =>
    [name(tag), bar(size / largest, share), gain, margin, `${data.unit || "unit"} per ${units.get(tag) || "unit"}`, ...times];
  const { verdict } = run.result;
  return [
    verdict.level !== "good" && el("p", { class: "remark uncertain" }, verdict.headline),
    whatIf(run, data.inputs),
    el("h3", {}, "Settled gains"),
    muted("How far the estimate moves in the end, for one unit of each tag. They describe the model, and do not prove cause."),
    table(["Tag", "Share", "Gain", "90%", "Unit", "Dead time", "Lag"], data.gains.map(row), ["name", "", "figure", "figure", "", "figure", "figure"]),
    data.warning && el("p", { class: "remark uncertain" }, data.warning),
    commandBox(data.command),
  ];
}

// What was typed is in the address, as `to` and `at`, each a list of TAG=VALUE.
const typed = (key) => Object.fromEntries(store.view.getAll(key).map((text) => [text.slice(0, text.lastIndexOf("=")), text.slice(text.lastIndexOf("=") + 1)]));
let answer = {};

function whatIf(run, inputs) {
  const known = (key) => Object.fromEntries(Object.entries(typed(key)).filter(([tag]) => inputs.some((each) => each.tag === tag)));
  const body = { changes: known("to"), at: known("at") }, question = JSON.stringify([run.number, body]);
  if (answer.question !== question) {
    const own = (answer = { question });
    if (Object.keys(body.changes).length) {
      ask(`runs/${run.number}/what-if`, body).then((data) => (own.data = data), (fault) => (own.error = fault.message)).then(redraw);
    }
  }
  const cell = (key, tag, label, placeholder) => {
    const input = ({ target }) => {
      const values = Object.entries({ ...typed(key), [tag]: target.value.replaceAll("=", "").trim() });
      go({ [key]: values.filter(([, value]) => value).map((pair) => pair.join("=")) }, "replace");
    };
    return el("input", { id: `${key}-${tag}`, value: typed(key)[tag] ?? "", placeholder, input, "aria-label": `${tag} ${label}`, autocomplete: "off" });
  };
  const row = ({ tag, unit, median }) => [name(tag), cell("at", tag, "now", median === null ? "" : number(median)), cell("to", tag, "changes to", ""), unit];
  const { data, error } = answer;
  return el(
    "div", { class: "what-if", id: "what-if" },
    el("div", {}, el("h3", {}, "What if"), table(["Tag", "Now", "Changes to", "Unit"], inputs.map(row), ["name"])),
    el(
      "div", { class: "stack", role: "status" },
      data ? [el("strong", {}, data.headline), data.cautions.map((text) => el("p", { class: "remark uncertain" }, text)), commandBox(data.command)]
        : problem(error) || muted("Type a new value for a tag. Tags that you leave empty stay at their median."),
    ),
  );
}

export function statesTab(run) {
  const { states } = run.result;
  const submit = submitting(async (values) => {
    const made = await send("states", `runs/${run.number}/states`, { names: Object.fromEntries(states.map((state, at) => [state, values[at]])) });
    if (made) go({ run: made.number, tab: null });
  });
  const entry = (state, at) => el("div", { class: "field" }, el("label", { for: `state-${at}` }, name(state)), el("input", { id: `state-${at}`, name: at, value: state, "data-drawn": true, autocomplete: "off" }));
  return el(
    "form", { class: "stack", submit },
    muted("The report shows what each state is like. Give two states the same name to merge them. Clear a name to drop that state."),
    el("div", { class: "fields" }, states.map(entry)),
    el("p", {}, el("button", { class: "primary" }, "Save as a new attempt")), errorAt("states"),
  );
}
