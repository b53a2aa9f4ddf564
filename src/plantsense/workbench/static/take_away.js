// The files of an attempt: the model, the report, the control system's block and a site file.

import { editToMatch } from "./compare.js";
import { el } from "./dom.js";
import { fields } from "./fields.js";
import { startFit } from "./fit.js";
import { button, commandBox, errorAt, muted, segments } from "./parts.js";
import { edit, goal, model, redraw, send, store } from "./store.js";

const BLOCKS = { st: "Structured Text", xlsx: "Excel workbook", csv: "Table of coefficients" };
const LINKS = { replay: "Replay", opcua: "OPC UA", mqtt: "MQTT" };
const LINK_FIELDS = {
  replay: ["replay_speed"],
  opcua: ["plant_timezone", "server", "tag_address", "server_certificate", "insecure"],
  mqtt: ["plant_timezone", "server", "tag_address", "insecure"],
};

const download = (href, label, kind = "") => el("a", { class: `button ${kind}`, href, download: "" }, label);
const part = (id, title, ...content) => el("section", { class: "stack", id }, el("h3", {}, title), content);

export function takeAwayTab(run) {
  const { number, result } = run, [suffix, label] = result.is_model ? ["psm", "Model file"] : ["json", "Tuning"];
  return [
    result.verdict.level !== "good" && el("p", { class: `remark ${result.verdict.level === "bad" ? "bad" : "uncertain"}` }, result.verdict.headline),
    part("own-files", "Files", el("p", { class: "row" }, download(`runs/${number}/file/${suffix}`, label, "primary"), download(`runs/${number}/file/html`, "Report")), commandBox(run.command, "The command that makes them")),
    result.has_gains && controlSystem(run),
    result.is_model && site(run),
  ];
}

function controlSystem(run) {
  const save = (suffix) => async () => {
    const made = await send("export", `runs/${run.number}/export/${suffix}`);
    if (made) download(made.download).click();
  };
  const fitEquation = async () => {
    const change = editToMatch(run);
    if (await edit("export", { ...change, set: { ...change.set, method: "equation" } })) startFit();
  };
  const content = run.result.can_export
    ? [muted("A calculation block that gives the same estimates without Python."), el("p", { class: "row" }, Object.entries(BLOCKS).map(([suffix, label]) => button(label, save(suffix))))]
    : [muted("A calculation block can hold only an equation. Its verdict says how much accuracy that costs."), el("p", {}, button("Fit this as an equation", fitEquation))];
  return part("control-system", "For the control system", content, errorAt("export"));
}

let written = null;

function site(run) {
  const { choices } = model(), link = choices.link ?? "replay";
  const keys = LINK_FIELDS[link].filter((key) => key !== "plant_timezone" || !run.choices.timezone);
  if (run.result.has_loop) keys.push("setpoint");
  const basis = () => JSON.stringify([run.number, model().choices]);
  const write = async () => {
    for (const key of keys) if (!(key in store.typed)) delete store.errors[key];
    const made = await send("site", `runs/${run.number}/site`, {}, { atField: true });
    written = made && { ...made, basis: basis() };
    redraw();
  };
  const made = written?.basis === basis() && written;
  return part(
    "site", "Run it live",
    muted("A site file runs the model, with a status page. This one only reads: it writes nothing to the plant."),
    el("p", { class: "row" }, segments("link", "Link", LINKS, link, (value) => (delete store.errors.site, edit("site", { set: { link: value } })))),
    fields(keys.map((key) => [...store.forms.after, ...goal(run.goal).fields].find((spec) => spec.key === key))),
    el("p", { class: "row" }, button("Write the site file", write, { id: "write-site" }), made?.download && download(made.download, "Download it with the model")), errorAt("site"),
    made && [
      commandBox(made.command, "Start it with"),
      made.needs_extra && muted('Running needs the live extra: in the project\'s folder, python -m pip install ".[live]".'),
      el("pre", { tabindex: 0 }, made.text),
    ],
  );
}
