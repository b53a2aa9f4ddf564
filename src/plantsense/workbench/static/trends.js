// Step 2: the trends, with the choice of tags, periods, a condition and derived tags.

import { lengthText, timeText } from "./clock.js";
import { el } from "./dom.js";
import { chips, field, listInput } from "./fields.js";
import { marksBar, selectionMenu, shading, startSelection } from "./periods.js";
import { laneHeadings, plotArea, plotError, requestPlot } from "./plot.js";
import { button, errorAt, matcher, muted, name, problem, segments, waiting } from "./parts.js";
import { go, href, loadFindings, loadTags, model, redraw, store } from "./store.js";
import { keyOf, showTag, shownTags, tagList } from "./tag_list.js";
import { overviewBar, periodInView, showPeriod, zoom } from "./zoom.js";

const LAYOUTS = { stack: "Stack", overlay: "Overlay", scatter: "X–Y" };

export function trendsStep() {
  const { data, error } = loadTags();
  if (!data) {
    const back = el("a", { href: href({ step: "data" }) }, "Go to the data");
    return el("main", { class: "empty", id: "no-trends" }, error ? [problem(error), back] : model().choices.files ? waiting("Reading the export…") : [muted("There is no export yet."), back]);
  }
  const shown = shownTags(data), layout = store.view.get("layout") in LAYOUTS ? store.view.get("layout") : "stack";
  const period = periodInView(data), isOverTime = layout !== "scatter";
  const axes = scatterAxes(shown), isDrawn = requestPlot(data, isOverTime || !shown.length ? shown : axes, layout, period);
  // The inspection takes both cores for a while, so it waits for the first trends.
  const found = isDrawn || !shown.length ? loadFindings().data : undefined;
  return el(
    "main", { class: "trends", id: "trends" },
    tagList(data, shown, found),
    el(
      "section", { class: "panel board" },
      toolbar(data, layout, period),
      isOverTime ? data.has_times && marksBar(data, period) : shown.length && axesBar(shown, axes),
      plotArea(data, period, isOverTime, shown.length, [
        isOverTime && shown.length && shading(data, period),
        laneHeadings(data, shown),
        selectionMenu(data, period),
        !shown.length && el("div", { class: "empty", id: "no-tags" }, muted("Click a tag to see its trend.")),
        plotError() && shown.length && el("div", { class: "empty", id: "no-plot" }, problem(plotError())),
      ]),
      overviewBar(data, period),
      legend(data, isOverTime, found),
    ),
    expressions(data, shown),
  );
}

function toolbar(data, layout, [start, end]) {
  const words = data.has_times ? `${timeText(start)} to ${timeText(end)} (${lengthText(end - start)})` : `Rows ${Math.round(start)} to ${Math.round(end)}`;
  const zoomButton = (id, sign, label, factor) => button(sign, () => zoom(data, factor), { id, class: "repeats square", "aria-label": label, title: label });
  return el(
    "div", { class: "toolbar" },
    segments("layout", "Layout", LAYOUTS, layout, (layout) => go({ layout })),
    el("span", { class: "row" }, zoomButton("zoom-in", "+", "Zoom in", 0.5), zoomButton("zoom-out", "−", "Zoom out", 2), button("All", () => showPeriod(data, data.span), { id: "zoom-all", title: "Show the whole record" })),
    data.has_times
      ? button(words, () => startSelection([start, end]), { id: "period", class: "plain", title: "Type a period, to zoom to it, leave it out or label it" })
      : el("span", { class: "muted" }, words),
    el("a", { class: "button primary", href: href({ step: "fit" }) }, "Next: fit"),
  );
}

function scatterAxes(shown) {
  const asked = (axis) => shown.find((tag) => keyOf(tag) === store.view.get(axis));
  const up = asked("y") ?? shown[0];
  return [up, asked("x") ?? shown.find((tag) => tag !== up) ?? up];
}

function axesBar(shown, axes) {
  const list = (axis, at) => el(
    "select", { id: `axis-${axis}`, "aria-label": `The ${axis} axis`, change: ({ target }) => go({ [axis]: target.value }) },
    shown.map((tag) => el("option", { value: keyOf(tag), selected: tag === axes[at] }, [tag.name, tag.unit].filter(Boolean).join(" · "))),
  );
  return el("div", { id: "axes", class: "row" }, list("y", 0), "against", list("x", 1), button("Swap", () => go({ x: keyOf(axes[0]), y: keyOf(axes[1]) }), { class: "link" }));
}

function legend(data, isOverTime, found) {
  const key = (kind, text) => el("span", { class: `key ${kind}` }, text);
  if (!isOverTime) return el("p", { class: "legend", id: "legend" }, "For the period above. Drag to zoom in, and double-click to zoom out.", key("skipped", "left out"));
  return el(
    "p", { class: "legend", id: "legend" },
    data.has_times ? "Drag across a period to zoom, leave it out or label it. Scroll to zoom." : "Drag or scroll to zoom.",
    key("skipped", "left out"), found && [key("shutdown", "likely shutdown"), key("faulty", "bad, missing or frozen")],
  );
}

function expressions(data, shown) {
  const { selection } = store.forms, spec = (key) => selection.find((each) => each.key === key);
  const showDerived = (formula) => showTag(data, keyOf({ name: formula.split("=")[0].trim().replace(/^[`'"]|[`'"]$/g, "") }));
  const example = shown.map((tag) => quoted(tag.name)).filter((_, at) => !shown[at].is_lab);
  return el(
    "section", { class: "panel expressions", id: "expressions", input: redraw },
    field({ ...spec("when"), default: `${example[0] ?? "FI101"} > 20` }, { label: "Use rows only when", help: data.effect || "Rows where it does not hold are shaded, and left out." }),
    el(
      "div", { class: "field" }, el("label", { for: "field-derive" }, "Derived tag"),
      listInput("derive", { placeholder: `ratio = ${example[0] ?? "A"} / ${example[1] ?? "B"}`, "aria-invalid": "derive" in store.errors }, showDerived),
      errorAt("derive"), chips("derive", model().choices.derive) || el("small", {}, "Press Enter to add it."),
    ),
    problem(data.problem),
    namesToInsert(data, shown),
  );
}

const LAST_WORD = /(`[^`]*|[\p{L}_][\p{L}\p{N}_]*)?$/u;
const MOST_OFFERED = 6;

// The word before the caret, unless that is a name whose backticks are closed.
function beingTyped() {
  const input = document.activeElement, before = input?.closest("#expressions") ? input.value?.slice(0, input.selectionStart) ?? "" : "";
  const word = before.replace(/`[^`]*`/g, (name) => " ".repeat(name.length)).match(LAST_WORD)[0];
  return { input, word, at: before.length - word.length };
}

// Names are long and often have signs in them, so a click writes them.
function namesToInsert(data, shown) {
  const { word } = beingTyped(), isMatch = matcher(word.replace("`", ""));
  const offered = (word ? data.tags.filter((tag) => isMatch(tag.name)) : shown).filter((tag) => !tag.is_lab).slice(0, MOST_OFFERED);
  const insert = (tag) => (event) => {
    event.preventDefault(); // The field keeps the focus.
    const { input, word, at } = beingTyped();
    input.setRangeText(`${quoted(tag.name)} `, at, at + word.length, "end");
    input.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const offer = (tag) => el("button", { type: "button", tabindex: -1, mousedown: insert(tag) }, name(tag.name));
  return el("div", { id: "insert", class: "panel row" }, el("small", {}, "Insert"), offered.map(offer));
}

const quoted = (name) => (/^[\p{L}_][\p{L}\p{N}_]*$/u.test(name) ? name : `\`${name}\``);
