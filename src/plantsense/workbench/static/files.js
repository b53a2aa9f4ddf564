// Choosing files: from the folder, from elsewhere on the computer, or by dropping them.

import { el } from "./dom.js";
import { button, name, waiting } from "./parts.js";
import { act, ask, model, modelPath, notify, openModel, store, undoable } from "./store.js";

const sizeText = (bytes) => (bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(bytes < 1e7 ? 1 : 0)} MB`);

// A file from elsewhere is copied into the folder. The first file of all also makes a model.
export function choose({ key, several }, files) {
  let path = model() && modelPath();
  return act(key, async () => {
    const names = [];
    for (const file of several ? files : files.slice(0, 1)) names.push(typeof file === "string" ? file : await upload(file));
    if (!path) {
      const made = await ask("models", { name: names[0].split("/").at(-1).replace(/\.\w+$/, "") });
      store.state = await ask("state");
      openModel(made.name, { step: "data" });
      path = modelPath();
    }
    return ask(path, several ? { add: { [key]: names } } : { set: { [key]: names[0] } });
  });
}

async function upload(file) {
  const options = { method: "PUT", body: file, headers: { "Content-Type": "application/octet-stream" } };
  const { name } = await ask(`files?name=${encodeURIComponent(file.name)}`, undefined, options);
  if (name !== file.name) notify(`Saved in the folder as ${name}.`);
  return name;
}

export function filePicker(spec, value, shared) {
  const { key, several } = spec, names = [value ?? []].flat(), sizes = store.state.files;
  const remove = (file) => {
    const [change, undo] = several ? [{ remove: { [key]: file } }, { add: { [key]: file } }] : [{ set: { [key]: null } }, { set: { [key]: file } }];
    undoable(`${file} is no longer used. The file itself is kept.`, key, modelPath(), change, undo);
  };
  const row = (file) => el(
    "li", {}, el("span", { title: file }, name(file.split("/").at(-1))), file in sizes && el("small", {}, sizeText(sizes[file])),
    button("×", () => remove(file), { "aria-label": `Remove ${file}` }),
  );
  const others = Object.keys(sizes).filter((file) => !names.includes(file));
  const pick = ({ target }) => target.files.length && choose(spec, [...target.files]).then(() => (target.value = ""));
  const highlight = (isOver) => (event) => (event.preventDefault(), event.currentTarget.classList.toggle("over", isOver));
  const drop = (event) => (highlight(false)(event), event.dataTransfer.files.length && choose(spec, [...event.dataTransfer.files]));
  const fromFolder = (file) => el("li", {}, button([name(file), el("small", {}, sizeText(sizes[file]))], (event) => {
    event.target.closest("details").open = false;
    choose(spec, [file]);
  }));
  return el(
    "div", { class: "drop", id: `drop-${key}`, dragover: highlight(true), dragleave: highlight(false), drop },
    names.length && el("ul", { class: "chosen" }, names.map(row)),
    store.busy.has(key) ? waiting("Saving…") : el("p", { class: "muted" }, `Drop ${several ? "files" : "a file"} here, or `, el("label", { class: "link", for: shared.id }, "browse")),
    el("input", { ...shared, type: "file", multiple: several, change: pick }),
    others.length && el(
      "details", { id: `folder-${key}`, open: !model() && key === "files" },
      el("summary", {}, "Choose from the folder"), el("ul", { class: "folder" }, others.map(fromFolder)),
    ),
  );
}

// A file that misses its place would make the browser leave the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
