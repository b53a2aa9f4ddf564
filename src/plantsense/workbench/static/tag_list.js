// The list beside the trends: search, show a tag, and tick it in or out of the model.

import { count, el } from "./dom.js";
import { button, errorAt, matcher, name } from "./parts.js";
import { go, model, modelPath, notify, redraw, send, store, undoable } from "./store.js";

const AT_FIRST = 4, ROWS_AT_A_TIME = 150;
let search = "", rowsShown = ROWS_AT_A_TIME;

export const keyOf = (tag) => `${tag.is_lab ? "lab" : "tag"}:${tag.name}`;
export const colourOf = (at) => store.forms.colours[at];

// Lab results come first, so that they are on top.
export function shownTags({ tags }) {
  const byKey = new Map(tags.map((tag) => [keyOf(tag), tag])), asked = store.view.getAll("tag");
  const known = asked.map((key) => byKey.get(key)).filter(Boolean);
  if (known.length || asked[0] === "none") return known.sort((one, other) => Boolean(other.is_lab) - Boolean(one.is_lab));
  const analyses = tags.filter((tag) => tag.is_lab && !tag.is_text);
  const target = analyses.find((tag) => tag.name === model().choices.target) ?? analyses[0];
  return [target, ...tags.filter((tag) => !tag.is_lab).slice(0, AT_FIRST)].filter(Boolean);
}

export function showTag(data, key, isShown = true) {
  const keys = shownTags(data).map(keyOf).filter((each) => each !== key), most = store.forms.colours.length;
  if (isShown && keys.length >= most) return notify(`At most ${most} tags are shown at a time. Hide one first.`);
  if (isShown) keys.push(key);
  go({ tag: keys.length ? keys : "none" });
}

export function tagList(data, shown, found) {
  const isMatch = matcher(search), faults = new Map(found?.tags.filter((tag) => tag.faults.length).map((tag) => [tag.name, tag.remarks]));
  const matches = data.tags.filter((tag) => isMatch(`${tag.name} ${tag.description} ${tag.unit}`));
  const plant = data.tags.filter((tag) => !tag.is_lab), listed = matches.filter((tag) => !tag.is_lab);
  const input = (event) => ((search = event.target.value), (rowsShown = ROWS_AT_A_TIME), redraw());
  const keydown = ({ key }) => key === "Enter" && matches.length && showTag(data, keyOf(matches[0]));
  const more = () => ((rowsShown += ROWS_AT_A_TIME), redraw());
  const scroll = ({ target }) => matches.length > rowsShown && target.scrollHeight - target.scrollTop < 2 * target.clientHeight && more();
  const firstKey = matches.length && keyOf(matches[0]);
  return el(
    "aside", { class: "panel tags", id: "tags" },
    el("input", { id: "find-tag", type: "search", placeholder: `Search ${count(data.tags.length, "tag")}`, "aria-label": "Search the tags", value: search, input, keydown }),
    el(
      "header", {},
      el("label", {}, tickAll(listed), search ? `Use these ${listed.length.toLocaleString("en")}` : `${plant.filter((tag) => tag.is_used).length.toLocaleString("en")} of ${plant.length.toLocaleString("en")} used`),
      shown.length && button("Hide all", () => go({ tag: "none" }), { class: "link" }),
    ),
    errorAt("ticks"),
    el(
      "ul", { id: "tag-rows", scroll, keydown: moveFocus },
      matches.slice(0, rowsShown).map((tag) => row(data, tag, shown.indexOf(tag), !tag.is_lab && faults.get(tag.name), keyOf(tag) === firstKey)),
      !matches.length && el("li", { class: "muted" }, "No tag matches."),
    ),
  );
}

function tickAll(tags) {
  const isUsed = tags.length > 0 && tags.every((tag) => tag.is_used), { choices } = model();
  const undo = { set: { tags: choices.tags ?? null, exclude: choices.exclude ?? null } };
  const text = `${count(tags.length, "tag")} ${isUsed ? "left out" : "used"}.`;
  const change = () => undoable(text, "ticks", modelPath("/ticks"), { tags: tags.map((tag) => tag.name), used: !isUsed }, undo);
  return el("input", { id: "tick-all", type: "checkbox", checked: isUsed, change });
}

// Only the first row is a stop for the Tab key; the arrow keys reach the others.
function row(data, tag, place, fault, isFirst) {
  const key = keyOf(tag), isShown = place >= 0, tabindex = isFirst ? null : -1;
  const change = ({ target }) => {
    tag.is_used = target.checked;
    send("ticks", modelPath("/ticks"), { tags: [tag.name], used: target.checked });
  };
  const about = tag.is_lab ? ["lab", tag.unit] : [tag.formula?.replace(/^[^=]*/, "") ?? tag.description, tag.unit];
  return el(
    "li", { id: `row-${key}`, class: tag.is_lab || tag.is_used ? "" : "unused" },
    tag.is_lab ? el("span") : el("input", { id: `use-${key}`, type: "checkbox", checked: tag.is_used, tabindex, change, "aria-label": `Use ${tag.name}`, title: "Use it in the model" }),
    el(
      "button", { id: `show-${key}`, class: "repeats", type: "button", tabindex, "aria-pressed": isShown, title: [tag.name, tag.description, fault].filter(Boolean).join("\n"), click: () => showTag(data, key, !isShown) },
      el("span", {}, el("b", {}, name(tag.name)), el("small", {}, name(about.filter(Boolean).join(" · ")))),
      fault && el("span", { class: "fault", role: "img", "aria-label": fault }, "!"),
      el("i", { class: "dot", style: isShown && `background: ${colourOf(place)}` }),
    ),
  );
}

function moveFocus(event) {
  const { key, target } = event, item = target.closest("li");
  const [next, kind] = {
    ArrowDown: [item?.nextElementSibling, target.tagName], ArrowUp: [item?.previousElementSibling, target.tagName],
    ArrowLeft: [item, "input"], ArrowRight: [item, "button"],
  }[key] ?? [];
  if (!next) return;
  event.preventDefault();
  (next.querySelector(kind) ?? next.querySelector("button"))?.focus();
}
