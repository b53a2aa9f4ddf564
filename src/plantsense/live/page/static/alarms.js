// The list of alarms, with the buttons that acknowledge and shelve them.

import { byId, el, pill, show } from "./dom.js";
import { ask, listed, modelLink, modelPath, shortStamp } from "./site.js";

const SETTLING = 700; // ms
let order = "";

function action(label, model, verb, body) {
  const click = async () => {
    try {
      await ask(modelPath(model, verb), body);
      show(byId("alarm-reply"));
    } catch (fault) {
      show(byId("alarm-reply"), `${label} ${fault.isRefusal ? "failed" : "may have failed"} for ${model}. ${fault.message}`);
    }
    dispatchEvent(new Event("refresh"));
  };
  return el("button", { click, "data-for": JSON.stringify([model, body]) }, label);
}

function alarmRow({ model, began, ended, detail, present_detail, acknowledged }, now) {
  const when = ended ? `${shortStamp(began, now)} to ${shortStamp(ended, now)}` : `since ${shortStamp(began, now)}`;
  const atFirst = present_detail && detail && present_detail !== detail ? `, at first ${listed(detail)}` : "";
  return el(
    "div", { class: "alarm" },
    ended ? pill("cleared") : pill("alarm", acknowledged ? "bad" : "bad solid"),
    el("p", {}, modelLink(model), el("span", {}, listed(present_detail || detail)), el("span", { class: "muted" }, when, atFirst)),
    acknowledged ? el("span", { class: "muted" }, "acknowledged") : action("Acknowledge", model, "acknowledge", { began }),
    action("Shelve 1 h", model, "shelve", { for: "1h" }),
    action("Shelve 8 h", model, "shelve", { for: "8h" }),
  );
}

function shelvedRow({ name, shelved_until }, now) {
  const until = el("span", { class: "muted" }, `until ${shortStamp(shelved_until, now)}`);
  return el("div", { class: "alarm" }, pill("shelved"), el("p", {}, modelLink(name), until), action("Unshelve", name, "shelve", { for: "0" }));
}

export function showAlarms({ alarms, models, now }) {
  const shelved = models.filter((model) => model.shelved_until), rows = byId("alarm-rows");
  const shown = alarms.filter((alarm) => !shelved.some(({ name }) => name === alarm.model));
  byId("alarms").hidden = !shown.length && !shelved.length;
  show(rows, shown.map((alarm) => alarmRow(alarm, now)), shelved.map((model) => shelvedRow(model, now)));
  // When rows move, a click that is on its way would hit another model's button.
  const latest = [...shown.map(({ model, began }) => model + began), ...shelved.map(({ name }) => name)].join();
  if (latest === order) return;
  [order, rows.disabled] = [latest, true];
  setTimeout(() => (rows.disabled = latest !== order), SETTLING);
}
