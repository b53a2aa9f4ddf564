// What is broken, clipped, covered or off the screen, measured on the page as it is drawn.
() => {
  const faults = [];
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const box = (element) => element.getBoundingClientRect();
  const isInside = (a, b) => a.left >= b.left - 1 && a.right <= b.right + 1 && a.top >= b.top - 1 && a.bottom <= b.bottom + 1;
  const overlap = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;

  if (document.documentElement.scrollWidth > 390) faults.push("the page is too wide");
  for (const table of all(".scrolls:not(:has(.shaded))"))
    if (table.scrollWidth > table.clientWidth) faults.push(`too wide: ${table.innerText}`);
  for (const badge of all(".badge"))
    if (!isInside(box(badge), box(badge.closest(".card")))) faults.push(`hidden: ${badge.innerText}`);
  for (const cell of all("td.shaded"))
    if (cell.scrollWidth > cell.clientWidth) faults.push(`overflows: ${cell.innerText}`);

  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const node = texts.currentNode;
    if (node.parentElement.closest("script, svg, pre")) continue;
    for (const match of node.data.matchAll(/(?<![\w.])\d(?:[\d.,:e-]{0,20}\d)?(?!\w)/g)) {
      const range = new Range();
      range.setStart(node, match.index);
      range.setEnd(node, match.index + match[0].length);
      if (new Set([...range.getClientRects()].map((line) => line.top)).size > 1) faults.push(`broken: ${match[0]}`);
    }
  }

  for (const chart of all(".chart")) {
    const labels = all(".legendtext, .annotation-text, .xtitle, .yaxislayer-above text", chart);
    const others = [...labels, ...all(".nsewdrag", chart), ...all(".tools", chart.parentElement)];
    for (const label of labels) {
      if (!isInside(box(label), box(chart))) faults.push(`clipped: ${label.textContent}`);
      if (others.some((other) => other !== label && overlap(box(label), box(other)))) faults.push(`covered: ${label.textContent}`);
    }
  }
  return faults;
}
