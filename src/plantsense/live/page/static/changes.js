// A monitor's lasting changes, with the buttons that accept one as normal and take that back.

import { el, show } from "./dom.js";
import { ask, modelPath } from "./site.js";

export class ChangesPanel {
  constructor() {
    this.rows = el("div");
    this.reply = el("p", { class: "remark bad", role: "alert", hidden: "" });
    this.node = el("div", { class: "changes" }, this.rows, this.reply);
  }

  update({ name, changes }) {
    const row = (text, tone, label, verb, body) => {
      const click = () => this.send(name, verb, body);
      return el("div", { class: "change" }, el("p", { class: `remark ${tone}` }, text), el("button", { click, "data-for": JSON.stringify(body) }, label));
    };
    const { changed = [], suspects = [], accepted = [] } = changes ?? {};
    show(
      this.rows,
      suspects.map((tag) => row(`In alarm: ${tag}`, "bad", "Accept as normal", "accept", { tags: [tag] })),
      changed.map(({ tag, text }) => row(`Changed: ${text}`, "uncertain", "Accept as normal", "accept", { tags: [tag] })),
      accepted.map((text) => row(`Accepted: ${text}`, "plain", "Undo", "undo-accept", { accepted: text })),
    );
  }

  async send(name, verb, body) {
    if (body.tags) {
      const note = prompt(`${body.tags} will no longer alarm for behaving as it does now. Why is that normal?`);
      if (note === null) return;
      body = { ...body, note };
    }
    this.reply.textContent = await ask(modelPath(name, verb), body).then(() => "", (fault) => fault.message);
    this.reply.hidden = !this.reply.textContent;
    dispatchEvent(new Event("refresh"));
  }
}
