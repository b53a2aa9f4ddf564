// A run while it is under way or has failed, and its report once it is done.

import { el } from "./dom.js";
import { button, errorAt, muted, namedIn, problem } from "./parts.js";
import { href, isActive, send, store } from "./store.js";

export const reportFrame = ({ number }) =>
  el("iframe", { id: `report-${number}`, src: `runs/${number}/report`, title: "Report", sandbox: "allow-scripts allow-downloads" });

export function progress(run) {
  const { number, state, task } = run;
  if (!isActive(run)) {
    const [step, label] = namedIn(run.problem, store.forms.reading).length ? ["data", "Go to the data"] : ["fit", "Change the choices"];
    const back = task === "fit" && el("a", { class: "button primary", href: href({ step }) }, label);
    return el("div", { class: "empty", id: `ended-${number}` }, state === "failed" ? problem(run.problem) : muted("This was cancelled."), back);
  }
  const steps = run.progress.length ? run.progress : [state === "waiting" ? "Waiting for the fit before it" : "Starting"];
  return el(
    "div", { class: "empty", id: `progress-${number}` },
    el("ol", { class: "progress", role: "status" }, steps.slice(-8).map((text, at, all) => el("li", {}, at < all.length - 1 ? el("span", { class: "done" }, "✓") : el("i", { class: "spinner" }), text))),
    muted(`${run.seconds} s so far. You can do other things in the meantime.`),
    button("Cancel", () => send("cancel", `runs/${number}/cancel`), { id: "cancel" }),
    errorAt("cancel"),
  );
}
