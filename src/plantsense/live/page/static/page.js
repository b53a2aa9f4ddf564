// Asks for the site's state every second, and for the trends of the cards that are in view.

import { showAlarms } from "./alarms.js";
import { Card } from "./cards.js";
import { byId, count, el, pill, show } from "./dom.js";
import { matches, showCounts, showOverview } from "./overview.js";
import { ask, setZone, shortStamp, stamp } from "./site.js";

const STATUS_EVERY = 1000, TREND_EVERY = 5000;
const cards = new Map();
let latest = null;

const showProblems = (texts) => show(byId("problems"), texts.map((text) => el("p", {}, text)));

function showHeader(site) {
  const alarms = site.models.filter((model) => model.alarm && !model.shelved_until).length;
  document.title = `${alarms ? `(${alarms}) ` : ""}${site.name} · plantsense`;
  show(byId("name"), site.name);
  show(byId("mode"), pill(site.mode, site.mode === "writing" ? "accent" : ""));
  const [day, time] = stamp(site.now).split(" ");
  show(byId("clock"), el("span", { class: "wide" }, day), time, el("span", { class: "muted wide" }, site.timezone));
}

function linkBlock(link) {
  const fault = link.problem || link.warning;
  const state = fault ? pill(link.problem ? "down" : "silent", "bad solid") : pill("connected", link.bad || link.notices.length ? "uncertain" : "good");
  const facts = [`${link.tags - link.bad} of ${count(link.tags, "tag")} good`];
  if (link.connections > 1) facts.push(count(link.connections - 1, "reconnection"));
  if (link.malformed) facts.push(count(link.malformed, "malformed message"));
  const faults = fault ? [fault] : Object.entries(link.bad_tags).map((pair) => pair.join(": "));
  return el(
    "div", { class: "link" }, el("header", {}, el("b", {}, link.name), state),
    el("p", { class: "muted" }, link.url || link.kind), el("p", { class: "muted" }, facts.join(" · ")),
    faults.map((text) => el("p", { class: `remark ${fault ? "bad" : "uncertain"}` }, text)),
    link.notices.map((text) => el("p", { class: "remark uncertain" }, text)),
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

function showModels(site) {
  const { models } = site, layout = (model) => [model.name, model.job, model.analyses];
  if (models.map(layout).join() !== [...cards.values()].map((card) => layout(card.model)).join()) {
    cards.clear();
    for (const model of models) cards.set(model.name, new Card(model));
    byId("models").replaceChildren(...[...cards.values()].map((card) => card.node));
  }
  for (const model of models) cards.get(model.name).update(model, site);
}

function filter() {
  for (const card of cards.values()) card.node.hidden = !matches(card.model, latest.trouble_kinds);
  showCounts(latest);
  showOverview(latest);
}

function goToCard(hash) {
  const card = [...cards].find(([name]) => hash === `#${encodeURIComponent(name)}`)?.[1];
  if (card?.node.hidden) (byId("filter").value = ""), filter();
  card?.reveal(byId("top").offsetHeight);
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
  const since = latest ? ` since ${stamp(latest.now).slice(11)}. The values below are old` : "";
  showProblems([fault.isRefusal ? fault.message : `No contact with the runner${since}.`]);
}

async function refresh() {
  let site;
  try {
    site = await ask("status");
  } catch (fault) {
    return showFailure(fault);
  }
  setZone(site.timezone);
  const isFirst = !latest;
  latest = site;
  [byId("login").hidden, byId("site").hidden] = [true, false];
  document.body.classList.remove("stale");
  showProblems(site.problems);
  for (const part of [showHeader, showAlarms, showModels, showSide, filter]) part(site);
  if (isFirst) goToCard(location.hash);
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
addEventListener("refresh", refresh);
addEventListener("click", (event) => {
  if (!event.target.matches("a.model")) return;
  event.preventDefault();
  goToCard(event.target.hash);
});
repeat(refresh, STATUS_EVERY);
repeat(drawTrends, 150);
