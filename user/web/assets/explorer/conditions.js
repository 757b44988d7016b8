// Conditions on labels, spelt as `--where` takes them: KEY=VALUE and KEY!=VALUE.

import { printable } from "viewer/spell.js";

/**
 * Null if it has no operator.
 * @param {string} text
 */
export function parseCondition(text) {
  const [, key, operator, value] = /^([^=]+?)\s*(!?=)(.*)$/s.exec(text) ?? [];
  return key ? { key, operator, value } : null;
}

/** @param {string} text */
export function negated(text) {
  const parts = parseCondition(text);
  return parts ? `${parts.key}${parts.operator === "=" ? "!=" : "="}${parts.value}` : text;
}

/** @param {string} text */
export function spellCondition(text) {
  const parts = parseCondition(text);
  if (!parts) return printable(text);
  const { key, operator, value } = parts;
  if (!value) return printable(`${operator === "=" ? "no" : "any"} ${key}`);
  return printable(`${key} ${operator === "=" ? "=" : "≠"} ${value}`);
}

/**
 * @param {string[]} where
 * @param {string[]} keys
 */
export function withoutKeys(where, keys) {
  return where.filter((text) => !keys.includes(parseCondition(text)?.key ?? ""));
}

/**
 * Several values of one key are alternatives, so these take the place of those that were there.
 * @param {string[]} where
 * @param {string[]} keys
 * @param {string[]} values
 */
export function narrowed(where, keys, values) {
  return [...withoutKeys(where, keys), ...keys.map((key, i) => `${key}=${values[i]}`)];
}

/**
 * Adds a condition, in place of itself or its opposite.
 * @param {string[]} where
 * @param {string} added
 */
export function withCondition(where, added) {
  return [...where.filter((text) => text !== added && text !== negated(added)), added];
}
