// Asks for the site's state every second, and for the trends of the cards that are in view.

import { Card, listed } from "./cards.js";
import { ask, byId, el, modelPath, pill, setZone, shortStamp, show, stamp } from "./dom.js";

const STATUS_EVERY = 1000, TREND_EVERY = 5000;
const cards = new Map();
let lastHeard = null;

const count = (amount, noun) => `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
const showProblems = (texts) => show(byId("problems"), texts.map((text) => el("p", {}, text)));

function showHeader(site) {
  const alarms = site.models.filter((model) => model.alarm && !model.shelved_until).length;
  const notGood = ["uncertain", "bad"].map((status) => [site.models.filter((m) => m.output.status === status).length, status]);
  document.title = `${alarms ? `(${alarms}) ` : ""}${site.name} · plantsense`;
  show(byId("name"), site.name);
  show(byId("mode"), pill(site.mode, site.mode === "writing" ? "accent" : ""));
  const parts = [count(site.models.length, "model"), ...notGood.filter(([n]) => n).map((pair) => pair.join(" "))];
  show(byId("summary"), [...parts, ...(alarms ? [`${alarms} in alarm`] : [])].join(" · "));
  show(byId("clock"), stamp(site.now), el("span", { class: "muted" }, site.timezone));
}

function action(label, model, verb, body) {
  const click = ({ target }) =>
    ask(modelPath(model, verb), body).then(refresh, (fault) => (target.textContent = `Failed: ${fault.message}`));
  return el("button", { click, "data-for": JSON.stringify(body) }, label);
}

function alarmRow({ model, began, ended, detail, acknowledged }, now) {
  const when = ended ? `${shortStamp(began, now)} to ${shortStamp(ended, now)}` : `since ${shortStamp(began, now)}`;
  return el(
    "div", { class: "alarm" },
    ended ? pill("cleared") : pill("alarm", acknowledged ? "bad" : "bad solid"),
    el("p", {}, el("b", {}, model), ` ${listed(detail)} `, el("span", { class: "muted" }, when)),
    acknowledged ? el("span", { class: "muted" }, "acknowledged") : action("Acknowledge", model, "acknowledge", { began }),
    action("Shelve 1 h", model, "shelve", { for: "1h" }),
    action("Shelve 8 h", model, "shelve", { for: "8h" }),
  );
}

function shelvedRow({ name, shelved_until }, now) {
  const until = el("span", { class: "muted" }, ` until ${shortStamp(shelved_until, now)}`);
  return el("div", { class: "alarm" }, pill("shelved"), el("p", {}, el("b", {}, name), until), action("Unshelve", name, "shelve", { for: "0" }));
}

function showAlarms({ alarms, models, now }) {
  const shelved = models.filter((model) => model.shelved_until);
  const shown = alarms.filter((alarm) => !shelved.some(({ name }) => name === alarm.model));
  byId("alarms").hidden = !shown.length && !shelved.length;
  show(byId("alarms"), shown.map((alarm) => alarmRow(alarm, now)), shelved.map((model) => shelvedRow(model, now)));
}

function linkBlock(link) {
  const state = link.problem ? pill("down", "bad solid") : pill("connected", link.bad ? "uncertain" : "good");
  const facts = [`${link.tags - link.bad} of ${count(link.tags, "tag")} good`];
  if (link.connections > 1) facts.push(count(link.connections - 1, "reconnection"));
  if (link.malformed) facts.push(count(link.malformed, "malformed message"));
  const faults = link.problem ? [link.problem] : Object.entries(link.bad_tags).map((pair) => pair.join(": "));
  return el(
    "div", { class: "link" }, el("header", {}, el("b", {}, link.name), state),
    el("p", { class: "muted" }, link.url || link.kind), el("p", { class: "muted" }, facts.join(" · ")),
    faults.map((text) => el("p", { class: `remark ${link.problem ? "bad" : "uncertain"}` }, text)),
  );
}

function showSide(site) {
  show(byId("links"), site.links.map(linkBlock));
  const facts = {
    ...(site.mode !== "replay" && { Cycle: `${site.cycle} s` }),
    "Last one took": `${Math.ceil(site.cycle_seconds * 1000)} ms`,
    "Cycles run": site.cycles.toLocaleString("en"),
    "Cycles missed": site.missed.toLocaleString("en"),
  };
  show(byId("runner"), Object.entries(facts).flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
  show(byId("events"), site.events.map(({ time, model, kind, detail }) => el(
    "li", {}, el("time", { class: "muted" }, shortStamp(time, site.now)),
    el("span", {}, el("b", {}, model), ` ${kind} `, el("span", { class: "muted" }, detail)),
  )));
}

function showModels({ models, now }) {
  if (models.map((m) => m.name + m.job).join() !== [...cards.values()].map((c) => c.model.name + c.model.job).join()) {
    cards.clear();
    for (const model of models) cards.set(model.name, new Card(model));
    byId("models").replaceChildren(...[...cards.values()].map((card) => card.node));
  }
  for (const model of models) cards.get(model.name).update(model, now);
  filter();
}

function filter() {
  for (const card of cards.values()) card.node.hidden = !card.matches(byId("filter").value.trim());
}

function showFailure(fault) {
  const locked = fault.status === 401;
  byId("login").hidden = !locked;
  if (locked) {
    byId("site").hidden = true;
    byId("login").querySelector("output").textContent = sessionStorage.getItem("token") ? "That is not the token." : "";
    return showProblems([]);
  }
  document.body.classList.add("stale");
  const since = lastHeard ? ` since ${stamp(lastHeard).slice(11)}. The values below are old` : "";
  showProblems([fault.status ? fault.message : `No contact with the runner${since}.`]);
}

async function refresh() {
  let site;
  try {
    site = await ask("status");
  } catch (fault) {
    return showFailure(fault);
  }
  setZone(site.timezone);
  lastHeard = site.now;
  [byId("login").hidden, byId("site").hidden] = [true, false];
  document.body.classList.remove("stale");
  showProblems(site.problems);
  for (const part of [showHeader, showAlarms, showModels, showSide]) part(site);
}

async function drawTrends() {
  for (const card of cards.values()) {
    const { top, bottom, width } = card.node.getBoundingClientRect();
    const inView = width && bottom > -200 && top < innerHeight + 200 && !document.hidden;
    // A trend holds still for longer while somebody reads values off it.
    const every = TREND_EVERY * (card.charts.matches(":hover") ? 6 : 1);
    if (inView && performance.now() - card.drawnAt > every) {
      // The status says so when the runner cannot be reached.
      await card.draw(document.querySelector("#spans :checked").value).catch(console.warn);
    }
  }
}

function redraw() {
  for (const card of cards.values()) card.drawnAt = -Infinity;
}

async function repeat(work, pause) {
  await work().finally(() => setTimeout(repeat, pause, work, pause));
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", event.target.token.value.replace(/[^ -~]/g, "?"));
  refresh();
});
byId("filter").addEventListener("input", filter);
byId("spans").addEventListener("change", redraw);
addEventListener("resize", redraw);
repeat(refresh, STATUS_EVERY);
repeat(drawTrends, 150);
