// A sensor's lab results: the form, and the list with its corrections and withdrawals.

import { el, pill, show } from "./dom.js";
import { ask, modelPath, stamp } from "./site.js";

const TONES = { held: "uncertain solid", withdrawn: "", confirmed: "accent" };
const sampleTime = (micros) => stamp(micros).replace(/:00$/, "");
const field = (label, input) => el("label", {}, label, input);
const button = (label, click, more = {}) => el("button", { type: "button", click, ...more }, label);
// Not type="number": with an English browser, that drops the comma of 15,6 without a word.
const valueInput = (more = {}) => el("input", { name: "value", autocomplete: "off", required: "", ...more });

export class LabPanel {
  constructor({ name, analyses }, onChange) {
    Object.assign(this, { name, analyses, onChange });
    const analysis = el("select", { name: "analysis" }, analyses.map((each) => el("option", { value: each }, each)));
    // Empty on purpose: a result belongs to when it was sampled, which is seldom now.
    const sampled = el("input", { name: "sampled", type: "datetime-local", required: "" });
    const value = valueInput();
    const submit = (event) => {
      event.preventDefault();
      const entry = { analysis: analysis.value, sampled: sampled.value, value: value.value };
      this.send("lab", entry, () => (sampled.value = value.value = ""));
    };
    this.reply = el("output");
    this.list = el("div", { class: "results" });
    // A question is about the value that was sent, so it goes when anything is typed.
    this.controls = el(
      "fieldset", { input: () => this.say("") },
      el("form", { submit }, analyses.length > 1 && field("Analysis", analysis), field("Sampled at", sampled),
        field("Result", value), el("button", { class: "primary" }, "Save")),
      this.reply, this.list,
    );
    this.node = el("details", { toggle: () => this.update(this.model) }, el("summary", {}, "Lab results"), this.controls);
  }

  async update(model) {
    this.model = model;
    if (!this.node.open || this.editing || this.listed === model.last_lab_id) return;
    this.listed = model.last_lab_id;
    try {
      this.entries = await ask(modelPath(this.name, "lab"));
      this.showList();
    } catch {
      this.listed = undefined; // The status says so when the runner cannot be reached.
    }
  }

  say(tone, ...parts) {
    this.reply.className = tone;
    this.reply.replaceChildren(...parts);
  }

  async send(path, entry, onSaved = () => {}, confirmed = false) {
    this.controls.disabled = true;
    this.say("", "Saving…");
    try {
      const { value, sampled, state } = await ask(modelPath(this.name, path), { ...entry, confirmed });
      this.say("", `${state === "withdrawn" ? "Withdrew" : "Saved"} ${value} for ${sampleTime(sampled)}.`);
      onSaved();
      this.onChange();
    } catch (fault) {
      if (fault.status === 409) {
        const save = button("Save anyway", () => this.send(path, entry, onSaved, true));
        this.say("uncertain", `Not saved yet. ${fault.message}`, save, button("Cancel", () => this.say("")));
      } else if (fault.isRefusal) this.say("bad", `Not saved. ${fault.message}`);
      else this.say("uncertain", `${fault.message} It may have been saved. Look at the list, or try again: it counts only once.`);
    }
    this.controls.disabled = false;
  }

  edit(id) {
    this.editing = id;
    this.showList();
    this.list.querySelector("input")?.select();
  }

  showList() {
    show(this.list, this.entries.length ? this.entries.map((entry) => this.row(entry)) : "No results yet.");
  }

  row({ id, analysis, sampled, value, source, state }) {
    const key = { "data-for": id }, when = el("time", {}, sampleTime(sampled), this.analyses.length > 1 && ` ${analysis}`);
    if (id === this.editing) {
      const input = valueInput({ value, "aria-label": "Corrected result" });
      const submit = (event) => {
        event.preventDefault();
        this.send(`lab/${id}`, { value: event.target.elements.value.value }, () => this.edit(null));
      };
      return el("form", { class: "result", submit, ...key }, when, input,
        el("button", { class: "primary" }, "Save correction"), button("Cancel", () => this.edit(null), key));
    }
    const again = { held: "Confirm", withdrawn: "Restore" }[state];
    return el(
      "div", { class: `result ${state}` }, when, el("b", {}, `${value}`),
      state === "used" ? el("span", { class: "muted" }, source) : pill(state, TONES[state]),
      el("span", { class: "actions" },
        again && button(again, () => this.send(`lab/${id}`, {}, undefined, state === "held"), key),
        state !== "withdrawn" && [
          button("Correct", () => this.edit(id), key),
          button("Withdraw", () => this.send(`lab/${id}/withdraw`, {}), key),
        ]),
    );
  }
}
