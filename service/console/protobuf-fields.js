// The fields of a Protocol Buffers message. The numbers below are those of descriptor.proto.

/** @import { PayloadField } from "./types.js" */

const scalarTypes = `double float int64 uint64 int32 fixed64 fixed32 bool string group message bytes
  uint32 enum sfixed32 sfixed64 sint32 sint64`.split(/\s+/);
const labels = { required: 2, repeated: 3 };

/**
 * Decodes one message, whose fields can then be read by number.
 * @param {Uint8Array} bytes
 */
function decode(bytes) {
  let offset = 0;
  const varint = () => {
    let value = 0;
    for (let scale = 1; offset < bytes.length; scale *= 128) {
      value += (bytes[offset] & 127) * scale;
      if (bytes[offset++] < 128) break;
    }
    return value;
  };
  /** @type {Map<number, number>} */
  const numbers = new Map();
  /** @type {[number, Uint8Array][]} */
  const blocks = [];
  while (offset < bytes.length) {
    const tag = varint();
    const [number, wireType] = [tag >>> 3, tag & 7];
    if (wireType === 0) numbers.set(number, varint());
    const length = wireType === 2 ? varint() : ({ 1: 8, 5: 4 }[wireType] ?? 0);
    if (wireType === 2) blocks.push([number, bytes.subarray(offset, offset + length)]);
    offset += length;
  }
  /** @param {number} number */
  const all = (number) => blocks.filter(([each]) => each === number).map(([, block]) => block);
  /** @param {number} number */
  const text = (number) => new TextDecoder().decode(all(number).at(-1));
  return { numbers, all, text };
}

/**
 * @param {Uint8Array[]} descriptors
 * @param {string} scope
 * @returns {[name: string, fields: Uint8Array[]][]}
 */
function messagesIn(descriptors, scope) {
  return descriptors.map(decode).flatMap((message) => {
    const name = scope ? `${scope}.${message.text(1)}` : message.text(1);
    return [[name, message.all(2)], ...messagesIn(message.all(3), name)];
  });
}

/**
 * @param {string} descriptorSet A FileDescriptorSet in base64.
 * @param {string} message The full name of one of its messages.
 * @returns {PayloadField[]}
 */
export function protobufFields(descriptorSet, message) {
  const bytes = Uint8Array.from(atob(descriptorSet), (character) => character.charCodeAt(0));
  const files = decode(bytes).all(1).map(decode);
  const messages = new Map(files.flatMap((file) => messagesIn(file.all(4), file.text(2))));
  return (messages.get(message) ?? []).map(decode).map(({ numbers, text }) => {
    const type = text(6).replace(/^\./, "") || scalarTypes[(numbers.get(5) ?? 0) - 1];
    return {
      name: text(1),
      types: [numbers.get(4) === labels.repeated ? `repeated ${type}` : type],
      required: numbers.get(4) === labels.required,
      values: [],
      description: `Field number ${numbers.get(3)}`,
    };
  });
}
