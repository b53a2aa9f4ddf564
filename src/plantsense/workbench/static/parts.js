// Small pieces that several steps use.

import { el } from "./dom.js";
import { notify, store } from "./store.js";

const TONES = { good: "good", doubtful: "uncertain", bad: "bad" };
const SIGNS = { good: "✓", doubtful: "!", bad: "✕" };

// Keeps a name in a right-to-left script from reordering the text around it.
export const name = (text) => el("bdi", {}, text);

export const button = (label, click, more = {}) => el("button", { type: "button", click, ...more }, label);

export const muted = (...text) => el("p", { class: "muted" }, ...text);

export const waiting = (text) => el("p", { class: "waiting", role: "status" }, el("i", { class: "spinner" }), text);

export const sign = (level) => el("span", { class: `sign ${TONES[level]}`, role: "img", "aria-label": level }, SIGNS[level]);

export const verdictBox = ({ level, headline, reasons }) => el(
  "div", { class: `verdict ${TONES[level]}` },
  sign(level), el("div", {}, el("strong", {}, headline), reasons.map((reason) => el("p", {}, reason))),
);

const allFields = () => [store.forms.reading, store.forms.after, ...store.forms.goals.map((goal) => goal.fields)].flat();

const FLAG = /((?<![\w-])--[a-z]+(?:-[a-z]+)*)/;

export const namedIn = (text, specs) => specs.filter(({ flags }) => text.split(FLAG).some((part) => flags.includes(part)));

// The product's sentences name the command's options. Here each is shown as the field that it is.
export function sentence(text) {
  const parts = (text[0].toUpperCase() + text.slice(1)).split(FLAG);
  return parts.map((part) => {
    const isOption = allFields().some(({ flags }) => flags.includes(part));
    return isOption ? el("b", {}, part[2].toUpperCase() + part.slice(3).replaceAll("-", " ")) : part;
  });
}

export const problem = (text, more = {}) => text && el("p", { class: "remark bad", role: "alert", ...more }, sentence(text));

export const errorAt = (place) => problem(store.errors[place], { id: `error-${place}` });

export function commandBox(command, title = "The same as a command") {
  const copy = () => navigator.clipboard.writeText(command).then(() => notify("Copied. Run it in the workbench's folder."));
  return el("figure", { class: "command" }, el("figcaption", {}, title, button("Copy", copy, { class: "link" })), el("code", { tabindex: 0 }, command));
}

export function segments(id, label, options, chosen, choose) {
  const option = ([value, text]) => el(
    "label", {}, el("input", { type: "radio", id: `${id}-${value}`, name: id, checked: value === chosen, change: () => choose(value) }), text,
  );
  return el("div", { class: "segments", role: "radiogroup", "aria-label": label }, Object.entries(options).map(option));
}

// `kinds` has a class for each column, such as "figure".
export function table(header, rows, kinds = []) {
  const cells = (tag, row) => el("tr", {}, row.map((cell, at) => el(tag, { class: kinds[at] }, cell)));
  return el("div", { class: "scrolls" }, el("table", {}, el("thead", {}, cells("th", header)), el("tbody", {}, rows.map((row) => cells("td", row)))));
}

export const bar = (share, ...text) => el("span", { class: "bar" }, el("span", {}, text), el("i", { style: `--share: ${100 * share}%` }));

// The handler gets the form's fields by name.
export const submitting = (handle) => (event) => {
  event.preventDefault();
  handle(Object.fromEntries(new FormData(event.target)), event.target);
};

// Every word must occur. A * stands for any text.
export function matcher(search) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const patterns = words.map((word) => new RegExp(word.replace(/[.+?^${}()|[\]\\]/g, "\\$&").replace(/\*+/g, ".*")));
  return (text) => patterns.every((pattern) => pattern.test(text.toLowerCase()));
}
