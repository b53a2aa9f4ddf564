"use strict";
// Figures as rendering.py packs them.

function unpack(key, value) {
  if (!value?.bytes) return value;
  const bytes = Uint8Array.from(atob(value.bytes), (letter) => letter.charCodeAt(0));
  const numbers = new (value.size === 4 ? Float32Array : Float64Array)(bytes.buffer);
  // As text, because plotly would shift a number into the reader's time zone.
  const clock = (time) => new Date(time).toISOString().slice(0, -1);
  return value.time ? Array.from(numbers, clock) : numbers;
}

// As in chart.py. Plotly's paths join a date to its time with an underscore.
function withPath({ edges, ...shape }) {
  if (!edges) return shape;
  let path = "";
  for (let k = 0; k < edges.length; k += 2) path += `M${edges[k]},0H${edges[k + 1]}V1H${edges[k]}Z`;
  return { ...shape, path: path.replaceAll("T", "_") };
}
