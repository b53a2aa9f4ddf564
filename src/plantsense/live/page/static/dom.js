// Elements, numbers, times and requests. Text goes into the page only as text nodes.

export const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(2).filter(Boolean));
  return node;
}

export const el = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const pill = (text, tone = "") => el("span", { class: `pill ${tone}` }, text);

export const count = (amount, noun) => `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;

export const listed = (text) => text.split(";").join(", ");

export const modelLink = (name) => el("a", { class: "model", href: `#${encodeURIComponent(name)}` }, name);

// Only what has changed is replaced, so that a button stays under a finger. An element with a
// listener needs attributes that tell it from any other that could take its place.
export function show(node, ...children) {
  patch(node, el("div", {}, ...children));
}

function patch(node, fresh) {
  const wanted = [...fresh.childNodes];
  for (const surplus of [...node.childNodes].slice(wanted.length)) surplus.remove();
  wanted.forEach((child, at) => {
    const old = node.childNodes[at];
    if (!old) node.append(child);
    else if (old.isEqualNode(child)) return;
    else if (old.cloneNode().isEqualNode(child.cloneNode()) && old.tagName !== "BUTTON") patch(old, child);
    else old.replaceWith(child);
  });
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

// A fault `isRefusal` if the runner itself said no. After any other, the request may have been done.
export async function ask(path, body) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(10_000),
  }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (response?.ok && answer) return answer;
  const isRefusal = typeof answer?.detail === "string";
  const otherwise = response && !response.ok ? `The request ended with HTTP error ${response.status}.` : "The runner did not answer.";
  throw Object.assign(new Error(isRefusal ? answer.detail : otherwise), { status: response?.status, isRefusal });
}

// The second click of a double click would hit whatever the first one has put in that place.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.stopPropagation(), event.preventDefault();
}, true);

export const modelPath = (name, rest) => `models/${encodeURIComponent(name)}/${rest}`;
