// Numbers and metrics as people read them.

const TITLES = {
  auc: "AUC",
  pr_auc: "PR AUC",
  rmse: "RMSE",
  mae: "MAE",
  r2: "R²",
  f1: "F1",
  micro_f1: "Micro F1",
  macro_f1: "Macro F1",
  squared_error: "RMSE", // its root is what is shown
};
const SHARE = /^((?!squared|calibration)(\w+_)?(error|accuracy|f1)|precision|recall|coverage|confidence)$/;

const formatter = (options) => new Intl.NumberFormat("en", options).format;
const plain = formatter({ minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });

export const percent = formatter({ style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1 });
export const wholePercent = formatter({ style: "percent" });
export const count = formatter({});
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 4 });
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const chance = (p) => (p > 0.999 ? "> 99.9%" : p < 0.001 ? "< 0.1%" : percent(p));
export const moment = (time) => clock.format(new Date(time));

export function figure(value) {
  const size = Math.abs(value);
  if (size === 0) return "0";
  return size < 1e-4 || size >= 1e9 ? value.toExponential(2) : size >= 100 ? count(Math.round(value)) : plain(value);
}

/** A value to the place of its spread's second digit. */
export function figureWithin(value, spread) {
  if (!(spread > 0)) return formatter({ maximumSignificantDigits: 7 })(value);
  const places = 1 - Math.floor(Math.log10(spread));
  const digits = Math.min(Math.max(Math.floor(Math.log10(Math.abs(value) || spread)) + 1 + places, 1), 15);
  if (places > 12 || Math.abs(value) >= 1e15) return value.toExponential(digits - 1);
  if (places < 0) return formatter({ maximumSignificantDigits: digits })(value);
  return formatter({ minimumFractionDigits: places, maximumFractionDigits: places, signDisplay: "negative" })(value);
}

/** A whole number as it is. */
export const exact = (value) => (Number.isSafeInteger(value) ? `${value}` : figure(value));

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log10(size || 1) / 3), 3);
  return `${Number((size / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB"][power]}`;
}

export const spaced = (key) => key.replaceAll("_", " ");
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const titleOf = (metric) => TITLES[metric] ?? capital(spaced(metric));
export const nameOf = (metric) => TITLES[metric] ?? spaced(metric);
export const fieldName = (name) => name || "x";
export const featureName = (name) =>
  name
    .replace(/^=/, "x=")
    .replace(/^@words$/, "number of words")
    .replace(/@words$/, ", number of words") || "x";
export const kindName = (kind) => kind.replace("code", "integer");
export const isShare = (metric) => SHARE.test(metric);
export const tick = (value) => (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e15 ? figure(value) : compact(value));
export const shareTick = (value) => `${compact(100 * value)}%`;

export function reading(metric, value) {
  return isShare(metric) ? percent(value) : figure(metric === "squared_error" ? Math.sqrt(value) : value);
}

/** One of the server's messages, which start small and have no stop. */
export const sentence = (text) => capital(text) + (/[.?]$/.test(text) ? "" : ".");
