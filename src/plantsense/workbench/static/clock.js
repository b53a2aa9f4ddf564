// Times on the trends are milliseconds on the plant's clock, with no time zone.

const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const STEPS = [1, SECOND, 10 * SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR];

export const timeText = (time) => new Date(time).toISOString().replace("T", " ").replace(/(:00)?\.000Z|Z/, "");

export const parseTime = (text) => Date.parse(`${text.trim().replace(" ", "T")}${text.trim().length > 10 ? "" : "T00:00"}Z`);

// To the roundest time that is still under the pointer.
export function rounded(time, perPixel) {
  const step = STEPS.findLast((each) => each <= perPixel) ?? 1;
  return Math.round(time / step) * step;
}

export function lengthText(length) {
  const [size, unit] = [[DAY, "days", 2], [HOUR, "h", 1], [MINUTE, "min", 1]].find(([size, , least]) => length >= size * least) ?? [SECOND, "s"];
  return `${Number((length / size).toFixed(1))} ${unit}`;
}
