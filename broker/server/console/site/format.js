const UNKNOWN = "–";
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const short = new Intl.NumberFormat("en", { notation: "compact" });

/** @param {Count} value */
export function count(value) {
  return value == null ? UNKNOWN : whole.format(value);
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function counted(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} value */
export function compact(value) {
  return short.format(value);
}

/** @param {Count} value */
export function rate(value) {
  return value == null ? UNKNOWN : `${(value < 10 ? tenths : whole).format(value)}/s`;
}

/** @param {Count} value */
export function bytes(value) {
  if (value == null) return UNKNOWN;
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(value || 1) / 10), units.length - 1);
  return `${tenths.format(value / 1024 ** power)} ${units[power]}`;
}

/** @param {Count} seconds */
export function duration(seconds) {
  if (seconds == null) return UNKNOWN;
  if (seconds < 120) return `${whole.format(Math.max(seconds, 0))} s`;
  if (seconds < 7200) return `${whole.format(seconds / 60)} min`;
  return seconds < 172_800 ? `${whole.format(seconds / 3600)} h` : `${whole.format(seconds / 86_400)} days`;
}

/** @param {unknown} value */
export function plain(value) {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

/** @param {Table} table */
export function pairs(table) {
  return Object.entries(table)
    .map(([name, value]) => `${name}=${plain(value)}`)
    .join(", ");
}

/** @param {string} name */
export function exchangeName(name) {
  return name || "(default)";
}

/**
 * `content_type` becomes `Content type`.
 * @param {string} word
 */
export function title(word) {
  return word.charAt(0).toUpperCase() + word.slice(1).replaceAll("_", " ");
}

/** @param {unknown} error */
export function reason(error) {
  return error instanceof Error ? error.message : String(error);
}
