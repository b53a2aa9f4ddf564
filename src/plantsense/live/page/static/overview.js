// Every kind of trouble counted in the header, the models in one short list, and the filter.

import { headlineOf } from "./cards.js";
import { byId, count, el, pill, show } from "./dom.js";
import { modelLink } from "./site.js";

const ANY = "trouble";

// The name of a kind of trouble finds just that kind. Other words must all be found.
export function matches(model, kinds) {
  const { name, job, subject, tags, troubles, output, loop, shelved_until } = model;
  const wanted = byId("filter").value.trim().toLowerCase();
  if (Object.hasOwn(kinds, wanted)) return troubles.some(({ kind }) => kind === wanted);
  const state = [troubles.length ? ANY : output.status, loop?.state, shelved_until && "shelved"];
  const text = [name, job, subject, ...tags, ...state, ...troubles.flatMap(({ kind, text }) => [kind, text])].join(" ").toLowerCase();
  return wanted.split(/\s+/).every((word) => text.includes(word));
}

function filterButton(label, wanted, tone) {
  const isOn = byId("filter").value === wanted;
  const click = () => {
    byId("filter").value = isOn ? "" : wanted;
    byId("filter").dispatchEvent(new Event("input"));
    scrollTo(0, 0);
  };
  return el("button", { class: `pill ${tone}`, click, "aria-pressed": isOn }, label);
}

export function showCounts({ models, links, trouble_kinds }) {
  const troubled = models.filter(({ troubles }) => troubles.length);
  const buttons = Object.entries(trouble_kinds).map(([kind, level]) => {
    const amount = troubled.filter(({ troubles }) => troubles.some((each) => each.kind === kind)).length;
    return amount && filterButton(`${amount} ${kind}`, kind, kind === "alarm" ? `${level} solid` : level);
  });
  const notices = links.filter((link) => link.notices.length).map(({ name }) => el("a", { class: "pill uncertain", href: "#links" }, `check link ${name}`));
  const total = count(models.length, "model");
  show(byId("summary"), troubled.length ? filterButton(`${troubled.length} of ${total} in trouble`, ANY, "") : pill(total), buttons, notices);
}

function troubleRow(model, kinds) {
  const [value, unit] = headlineOf(model);
  return el(
    "div", { class: "trouble" }, modelLink(model.name), el("span", { class: "value" }, `${value} ${unit}`),
    el("span", { class: "kinds" }, model.troubles.map(({ kind }) => pill(kind, kinds[kind]))),
    el("span", { class: "muted cause" }, model.troubles[0].text),
  );
}

export function showOverview({ models, trouble_kinds: kinds }) {
  const shown = models.filter((model) => matches(model, kinds));
  const rank = ({ troubles }) => Object.keys(kinds).indexOf(troubles[0].kind);
  const troubled = shown.filter(({ troubles }) => troubles.length).sort((one, other) => rank(one) - rank(other));
  const others = shown.filter(({ troubles }) => !troubles.length);
  show(byId("troubled"), troubled.map((model) => troubleRow(model, kinds)), !shown.length && "No model matches the filter.");
  show(byId("untroubled"), others.length && [el("span", { class: "muted" }, "No trouble:"), ...others.map(({ name }) => modelLink(name))]);
}
