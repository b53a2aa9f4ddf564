"use strict";

const widths = new Map();

function draw(chart) {
  const width = chart.clientWidth;
  // Plotly fails on a chart with no width, as in a hidden frame.
  if (width < 10 || widths.get(chart) === width) return;
  widths.set(chart, width);
  const plot = (legendHeight) => {
    const figure = JSON.parse(chart.nextElementSibling.textContent, unpack);
    fitFigure(figure, width, legendHeight);
    const { data, layout } = figure;
    chart.style.height = `${layout.height}px`;
    // With the same `uirevision`, plotly keeps the reader's zoom.
    Object.assign(layout, { shapes: layout.shapes.map(withPath), uirevision: 1 });
    Plotly.react(chart, data, layout, { displayModeBar: false, showTips: false });
  };
  plot(LEGEND_ROW);
  const legendHeight = chart.querySelector(".legend .bg")?.getBBox().height;
  if (legendHeight > LEGEND_ROW) plot(legendHeight);
}

function connectTools(chart) {
  const [zoom, save] = chart.parentElement.querySelectorAll(".tools button");
  const isZooming = () => zoom.ariaPressed === "true";
  // Plotly takes every touch for a zoom, so it gets none until the reader asks.
  const keepForPage = (event) => isZooming() || event.stopPropagation();
  chart.addEventListener("touchstart", keepForPage, { capture: true, passive: true });
  zoom.onclick = () => {
    zoom.ariaPressed = !isZooming();
    if (isZooming()) return;
    Plotly.purge(chart);
    widths.delete(chart);
    draw(chart);
  };
  save.onclick = () => Plotly.downloadImage(chart, { filename: "chart" });
}

// A chart is drawn as it comes near the screen, so that hundreds of tags open at once.
const charts = document.querySelectorAll(".chart");
const approaching = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => draw(entry.target)),
  { rootMargin: "1500px" },
);
charts.forEach((chart) => approaching.observe(chart));
charts.forEach(connectTools);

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
