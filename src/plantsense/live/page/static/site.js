// The running site: its clock, its models' names, and requests to its runner.

import { el, request } from "./dom.js";

export const listed = (text) => text.split(";").join(", ");

export const modelLink = (name) => el("a", { class: "model", href: `#${encodeURIComponent(name)}` }, name);

export const modelPath = (name, rest) => `models/${encodeURIComponent(name)}/${rest}`;

// Times are microseconds since 1970, and are shown on the plant's clock.
let clock;

export function setZone(timeZone) {
  clock ??= new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "medium" });
}

export const stamp = (micros) => clock.format(micros / 1000);

export const zoneOffset = (micros) =>
  Date.parse(`${stamp(micros).replace(" ", "T")}Z`) * 1000 - Math.floor(micros / 1e6) * 1e6;

export const shortStamp = (micros, now) =>
  stamp(micros).slice(stamp(micros).slice(0, 10) === stamp(now).slice(0, 10) ? 11 : 0, 16);

export function ask(path, body) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  return request(path, body, "The runner did not answer.", { headers, signal: AbortSignal.timeout(10_000) });
}
