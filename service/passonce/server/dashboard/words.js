// Numbers and metrics as people read them.

const TITLES = { auc: "AUC", pr_auc: "PR AUC", rmse: "RMSE", mae: "MAE", r2: "R²", f1: "F1" };
const SHARE = /^(error|(\w+_)?accuracy|precision|recall|f1)$/;

const formatter = (options) => new Intl.NumberFormat("en", options).format;
const plain = formatter({ minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const percent = formatter({ style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1 });

export const count = formatter({});
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 4 });

export function figure(value) {
  const size = Math.abs(value);
  if (size === 0) return "0";
  return size < 1e-4 || size >= 1e9 ? value.toExponential(2) : size >= 100 ? count(Math.round(value)) : plain(value);
}

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log10(size || 1) / 3), 3);
  return `${Number((size / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB"][power]}`;
}

export const spaced = (key) => key.replaceAll("_", " ");
export const titleOf = (metric) => TITLES[metric] ?? metric[0].toUpperCase() + spaced(metric.slice(1));
export const reading = (metric, value) => (SHARE.test(metric) ? percent(value) : figure(value));
export const tickOf = (metric) => (value) =>
  SHARE.test(metric) ? `${compact(100 * value)}%` : value < 1e-4 || value >= 1e15 ? figure(value) : compact(value);
export const chance = percent;
