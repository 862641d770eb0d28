/**
 * Like `JSON.parse`, but a 64-bit integer keeps its digits where the browser can write them back.
 * @param {string} text
 * @returns {unknown}
 */
export function parse(text) {
  const { rawJSON } = /** @type {{ rawJSON?: (source: string) => unknown }} */ (JSON);
  if (!rawJSON || !/(?<![\d.])\d{16}/.test(text)) return JSON.parse(text);
  /** @type {(key: string, value: unknown, context?: { source: string }) => unknown} */
  const exact = (_key, value, context) =>
    context && Number.isInteger(value) && !Number.isSafeInteger(value) ? rawJSON(context.source) : value;
  return JSON.parse(text, exact);
}

/**
 * Reads a field in which headers are typed.
 * @param {string} text
 */
export function parseHeaders(text) {
  const advice = 'Write the headers as a JSON object, like {"region": "eu"}.';
  if (!/^\s*(\{|$)/.test(text)) throw new Error(advice);
  try {
    return /** @type {Record<string, unknown>} */ (parse(text.trim() || "{}"));
  } catch (cause) {
    throw new Error(advice, { cause });
  }
}
