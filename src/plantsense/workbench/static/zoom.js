// The period in view, and the bar that shows where it lies in the whole record.

import { rounded } from "./clock.js";
import { el } from "./dom.js";
import { go, store } from "./store.js";

const ROUNDING = 2000; // parts of the period in view

export function periodInView({ span: [first, last] }) {
  const [start, end] = ["start", "end"].map((edge) => parseFloat(store.view.get(edge)));
  return start < end && start < last && end > first ? [start, end] : [first, last > first ? last : first + 1];
}

// It keeps its length at the ends of the record, and never gets shorter than a few rows.
export function showPeriod(data, [start, end], history = "push") {
  const [first, last] = data.span, length = Math.min(Math.max(end - start, data.shortest), last - first);
  const from = Math.min(Math.max((start + end - length) / 2, first), last - length);
  const [low, high] = [from, from + length].map((edge) => (data.has_times ? rounded(edge, length / ROUNDING) : Math.round(edge)));
  go(length < last - first ? { start: low, end: high } : { start: null, end: null }, history);
}

// The place `at`, from 0 to 1, stays where it is.
export function zoom(data, factor, at = 0.5, history = "push") {
  const [start, end] = periodInView(data), length = end - start, wanted = Math.max(length * factor, data.shortest);
  const from = start + at * (length - wanted);
  showPeriod(data, [from, from + wanted], history);
}

export function pan(data, share) {
  const [start, end] = periodInView(data);
  showPeriod(data, [start, end].map((edge) => edge + share * (end - start)), "replace");
}

// The style of an element that covers a period, within one that covers `whole`.
export function placed({ start, end }, [first, last]) {
  const [left, right] = [start, end].map((edge) => 100 * Math.min(Math.max((edge - first) / (last - first || 1), 0), 1));
  return `left: ${left}%; width: ${right - left}%`;
}

let grip = null; // where the pointer holds the period in view, from its start

export function overviewBar(data, [start, end]) {
  const [first, last] = data.span;
  const timeAt = ({ clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    return first + ((clientX - left) / width) * (last - first);
  };
  const pointermove = (event) => grip !== null && showPeriod(data, [timeAt(event) - grip, timeAt(event) - grip + end - start], "replace");
  const pointerdown = (event) => {
    const time = timeAt(event);
    grip = start <= time && time <= end ? time - start : (end - start) / 2;
    event.currentTarget.setPointerCapture(event.pointerId);
    pointermove(event);
  };
  return el(
    "div", { id: "overview", "aria-hidden": true, pointerdown, pointermove, lostpointercapture: () => (grip = null) },
    data.skipped.map((each) => el("i", { class: "skipped", style: placed(each, data.span) })),
    el("i", { id: "in-view", style: placed({ start, end }, data.span) }),
  );
}
