// Is the model still good on newer data? And accepting a monitor's changes as normal.

import { el } from "./dom.js";
import { field } from "./fields.js";
import { button, commandBox, errorAt, muted, name, namedIn, submitting } from "./parts.js";
import { progress, reportFrame } from "./run_view.js";
import { go, goal, isActive, runsOfModel, send, store } from "./store.js";

export function checkTab(run) {
  const check = runsOfModel().findLast((each) => each.task === "check" && each.parent === run.number);
  const roles = ["files", ...goal(run.goal).tables], specs = roles.map((role) => store.forms.after.find(({ key }) => key === `newer_${role}`));
  const start = () => send("check", `runs/${run.number}/check`, {}, { atField: true });
  return [
    el(
      "div", { class: "stack side", id: "newer" },
      [...specs, ...namedIn(check?.problem ?? "", store.forms.reading)].map((spec) => field(spec)),
      button("Check the model", start, { id: "start-check", class: check ? "" : "primary", disabled: Boolean(check && isActive(check)) }), errorAt("check"),
      run.result.accepted && el("p", { class: "accepted" }, run.result.accepted),
      check?.state === "done" && [run.result.can_accept && accepting(check), el("a", { href: `runs/${check.number}/file/html`, download: "" }, "Download this report"), commandBox(check.command)],
    ),
    !check ? el("div", { class: "empty" }, muted("Choose data from after the fit, to see whether the model is still good.")) : check.state === "done" ? reportFrame(check) : progress(check),
  ];
}

function accepting(check) {
  const { changes, suspects } = check.result;
  const candidates = [...suspects.map((tag) => [tag, `${tag} is in alarm`]), ...changes.filter(([tag]) => !suspects.includes(tag))];
  const submit = submitting(async ({ start, end, note }, form) => {
    const tags = new FormData(form).getAll("tag");
    const made = await send("accept", `runs/${check.number}/accept`, { tags, start, end, note });
    if (made) go({ run: made.number });
  });
  const entry = (key, label, placeholder) => el("div", { class: "field" }, el("label", { for: `accept-${key}` }, label), el("input", { id: `accept-${key}`, name: key, placeholder, autocomplete: "off" }));
  const tick = ([tag, text]) => el("label", { class: "tick" }, el("input", { type: "checkbox", name: "tag", value: tag, "data-drawn": true }), name(text));
  return el(
    "form", { class: "stack", id: `accept-${check.number}`, submit },
    el("h3", {}, "Accept as normal"),
    candidates.length ? candidates.map(tick) : muted("No tag is changed or in alarm at the end of this data."),
    el("details", { id: "accept-period" }, el("summary", {}, "Accept a period"), el("div", { class: "stack" }, entry("start", "From", "2025-03-15 08:00"), entry("end", "To", "the last row"))),
    entry("note", "Why is it normal?", "The pump was replaced"),
    el("button", {}, "Accept, as a new attempt"), errorAt("accept"),
  );
}
