"use strict";

const widths = new Map();

function unpack(key, value) {
  if (!value?.bytes) return value;
  const bytes = Uint8Array.from(atob(value.bytes), (letter) => letter.charCodeAt(0));
  const numbers = new (value.size === 4 ? Float32Array : Float64Array)(bytes.buffer);
  // As text, because plotly would shift a number into the reader's time zone.
  const clock = (time) => new Date(time).toISOString().slice(0, -1);
  return value.time ? Array.from(numbers, clock) : numbers;
}

function draw(chart) {
  const width = chart.clientWidth;
  // Plotly fails on a chart with no width, as in a hidden frame.
  if (width < 10 || widths.get(chart) === width) return;
  if (widths.has(chart)) {
    Plotly.relayout(chart, { width });
  } else {
    const { data, layout } = JSON.parse(chart.nextElementSibling.textContent, unpack);
    const modeBarButtons = [["zoom2d", "pan2d", "resetScale2d", "toImage"]];
    const config = { displaylogo: false, showTips: false, modeBarButtons };
    Plotly.newPlot(chart, data, { ...layout, width }, config);
  }
  widths.set(chart, width);
}

// A chart is drawn as it comes near the screen, so that hundreds of tags open at once.
const charts = document.querySelectorAll(".chart");
const approaching = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => draw(entry.target)),
  { rootMargin: "1500px" },
);
charts.forEach((chart) => approaching.observe(chart));

const refit = () => [...widths.keys()].forEach(draw);
addEventListener("resize", refit);

// Print styles apply too late to measure by, so the page takes the paper's width first.
addEventListener("beforeprint", () => {
  document.body.classList.add("paper");
  charts.forEach(draw);
});
addEventListener("afterprint", () => {
  document.body.classList.remove("paper");
  refit();
});
