// Elements, numbers and requests. Text goes into the page only as text nodes.

export const byId = (id) => document.getElementById(id);

function dispatch(event) {
  this.handlers[event.type]?.(event);
}

function listen(node, handlers = {}) {
  node.handlers = handlers;
  for (const type in handlers) node.addEventListener(type, dispatch);
}

// A function listens for the event of its name. False leaves out an attribute, unless that is ARIA's.
function filled(node, attributes, children) {
  const handlers = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") handlers[name] = value;
    else if (value === false ? name.startsWith("aria-") : value != null) node.setAttribute(name, value);
  }
  listen(node, handlers);
  node.append(...children.flat(3).filter(Boolean));
  return node;
}

export const el = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const pill = (text, tone = "") => el("span", { class: `pill ${tone}` }, text);

export const count = (amount, noun) => `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;

// Only what has changed is replaced, so that the focus stays, and a button stays under a finger.
// An element with an `id` is always kept, and so is the content of one with `data-drawn`.
export function show(node, ...children) {
  patch(node, el("div", {}, ...children));
}

function patch(node, fresh) {
  const wanted = [...fresh.childNodes], ids = new Set(wanted.map((child) => child.id));
  const kept = new Map();
  for (const old of [...node.children]) {
    if (old.id && ids.has(old.id)) kept.set(old.id, old);
    else if (old.id) old.remove();
  }
  wanted.forEach((child, at) => {
    const same = kept.get(child.id)?.parentNode === node && kept.get(child.id);
    while (same && node.childNodes[at] !== same) node.childNodes[at].remove();
    const old = node.childNodes[at];
    if (!old || (old.id && !same)) node.insertBefore(child, old ?? null);
    else if (same ? old.tagName === child.tagName : isAlike(old, child)) update(old, child);
    else old.replaceWith(child);
  });
  while (node.childNodes.length > wanted.length) node.lastChild.remove();
}

// Another button in the same place is a new one, so that a click that has begun cannot hit it.
function isAlike(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return false;
  if (old.nodeName === "BUTTON" || old.nodeType === Node.TEXT_NODE) return old.isEqualNode(fresh);
  return !changedAttributes(old, fresh).length;
}

// Whether details are open is the user's choice, unless the page opens them.
function changedAttributes(old, fresh) {
  const names = [...old.getAttributeNames().filter((name) => name !== "open"), ...fresh.getAttributeNames()];
  return names.filter((name) => old.getAttribute(name) !== fresh.getAttribute(name));
}

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) return;
  listen(old, fresh.handlers);
  if (old.hasAttribute("data-drawn")) return;
  const { value, checked } = fresh;
  for (const name of changedAttributes(old, fresh)) {
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  patch(old, fresh);
  if (old.tagName === "INPUT") old.checked = checked;
  const isTyping = old.tagName === "INPUT" && (old === document.activeElement || !fresh.hasAttribute("value"));
  if (["INPUT", "SELECT"].includes(old.tagName) && !isTyping && old.value !== value) old.value = value;
}

export function number(value, digits = 4) {
  if (typeof value !== "number") return "–";
  const size = Math.abs(value);
  if (size >= 1e7 || (size && size < 1e-4)) return value.toExponential(digits - 2);
  return size >= 10 ** (digits - 1) ? value.toFixed(0) : value.toPrecision(digits);
}

// A fault `isRefusal` if the server itself said no. After any other, the request may have been done.
export async function request(path, body, silence, { headers, ...options } = {}) {
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...headers },
    body: body && JSON.stringify(body),
    ...options,
  }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (response?.ok && answer) return answer;
  const isRefusal = typeof answer?.detail === "string";
  const otherwise = response && !response.ok ? `The request ended with HTTP error ${response.status}.` : silence;
  const facts = { status: response?.status, isRefusal, field: answer?.field };
  throw Object.assign(new Error(isRefusal ? answer.detail : otherwise), facts);
}

// The second click of a double click would hit whatever the first one has put in that place.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button:not(.repeats)")) event.stopPropagation(), event.preventDefault();
}, true);
