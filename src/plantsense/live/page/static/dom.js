// Elements, numbers, times and requests. Text goes into the page only as text nodes.

export const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const el = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const pill = (text, tone = "") => el("span", { class: `pill ${tone}` }, text);

// Untouched while nothing changes, so that a button is not replaced under a finger.
export function show(node, ...children) {
  const fresh = el("div", {}, ...children);
  if (fresh.innerHTML !== node.innerHTML) node.replaceChildren(...fresh.childNodes);
}

export function number(value, digits = 4) {
  if (typeof value !== "number") return "–";
  const size = Math.abs(value);
  if (size >= 1e7 || (size && size < 1e-4)) return value.toExponential(digits - 2);
  return size >= 10 ** (digits - 1) ? value.toFixed(0) : value.toPrecision(digits);
}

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

export async function ask(path, body) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(10_000),
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.detail), { status: response.status });
  return answer;
}

export const modelPath = (name, rest) => `models/${encodeURIComponent(name)}/${rest}`;
