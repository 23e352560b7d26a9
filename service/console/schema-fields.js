// The fields that a JSON Schema describes, as a flat list.

/** @import { JsonSchema, PayloadField } from "./types.js" */

// References can make a small schema describe any number of fields.
const mostDepth = 8;
const mostSteps = 5000;

/**
 * Null or "" only marks a field as optional, and JSON.parse may have rounded a large number.
 * @param {unknown} value
 */
function isWorthListing(value) {
  if (typeof value === "number") return Math.abs(value) <= Number.MAX_SAFE_INTEGER;
  return typeof value === "boolean" || (typeof value === "string" && value !== "");
}

class Reader {
  /** @type {Map<string, PayloadField>} */
  fields = new Map();
  #root;
  #steps = 0;

  /** @param {JsonSchema} root */
  constructor(root) {
    this.#root = root;
  }

  /**
   * Only a pointer into the same document is followed.
   * @param {string} reference
   * @returns {JsonSchema | undefined}
   */
  #resolve(reference) {
    const [document, ...names] = reference.split("/");
    if (document !== "#") return undefined;
    return names.reduce(
      (schema, name) => Object(schema)[name.replaceAll("~1", "/").replaceAll("~0", "~")],
      this.#root,
    );
  }

  /**
   * The schema and each one that it includes. One that is among alternatives need not apply.
   * @param {JsonSchema | undefined} schema
   * @param {JsonSchema[]} ancestors
   * @returns {{schema: JsonSchema, applies: boolean}[]}
   */
  #partsOf(schema, ancestors, applies = true) {
    if (typeof schema !== "object" || !schema || ancestors.includes(schema)) return [];
    if (++this.#steps > mostSteps) return [];
    const path = [...ancestors, schema];
    const included = [schema.$ref ? this.#resolve(schema.$ref) : undefined, schema.allOf].flat();
    const alternatives = [schema.anyOf, schema.oneOf].flat();
    return [
      { schema, applies },
      ...included.flatMap((part) => this.#partsOf(part, path, applies)),
      ...alternatives.flatMap((part) => this.#partsOf(part, path, false)),
    ];
  }

  /**
   * @param {JsonSchema | undefined} parent
   * @param {string} path
   * @param {JsonSchema[]} ancestors
   */
  read(parent, path, ancestors) {
    if (path.split(/\.|\[\]/).length > mostDepth) return;
    const parts = this.#partsOf(parent, ancestors);
    const outer = [...ancestors, ...parts.map((part) => part.schema)];
    const required = parts.flatMap(({ schema, applies }) => (applies && schema.required) || []);
    for (const { schema } of parts) {
      for (const [key, member] of Object.entries(schema.properties ?? {})) {
        const name = path ? `${path}.${key}` : key;
        this.#add(name, member, required.includes(key));
        this.read(member, name, outer);
      }
      this.read(schema.items, `${path}[]`, outer);
    }
  }

  /**
   * @param {string} name
   * @param {JsonSchema} member
   * @param {boolean} required
   */
  #add(name, member, required) {
    const parts = this.#partsOf(member, []).map((part) => part.schema);
    const types = parts.flatMap(({ type = [], format }) =>
      [type].flat().map((each) => (format ? `${each} (${format})` : each)),
    );
    const values = parts.flatMap((part) => part.enum ?? [part.const]).filter(isWorthListing);
    const known = this.fields.get(name);
    this.fields.set(name, {
      name,
      required,
      types: [...new Set([...(known?.types ?? []), ...types])],
      values: [...new Set([...(known?.values ?? []), ...values.map(String)])],
      description:
        known?.description || (parts.find((part) => part.description)?.description ?? ""),
    });
  }
}

/**
 * A nested field is named by its path, such as `lines[].price`.
 * @param {JsonSchema | null} schema
 * @param {string[]} required Fields that the channel requires, whatever the schema says.
 * @returns {PayloadField[]}
 */
export function jsonFields(schema, required = []) {
  const reader = new Reader(schema ?? {});
  reader.read(schema ?? {}, "", []);
  for (const name of [...(schema?.required ?? []), ...required]) {
    const untyped = { name, types: [], values: [], description: "" };
    reader.fields.set(name, { ...untyped, ...reader.fields.get(name), required: true });
  }
  return [...reader.fields.values()];
}
