// Reads {document, samples}. Checks the document against the OpenAPI 3.1 schema, and each sample's
// body against what the document says of its route.
import { readFileSync } from "node:fs";
import { Validator } from "@seriousme/openapi-schema-validator";
import Ajv from "ajv/dist/2020.js";

const { document, samples } = JSON.parse(readFileSync(0, "utf8"));
const validator = new Validator();
const verdict = await validator.validate(structuredClone(document));
if (!verdict.valid) throw new Error(JSON.stringify(verdict.errors));

const ajv = new Ajv({ strict: false, validateFormats: false });
for (const { method, path, status, body } of samples) {
  const { responses } = document.paths[path][method.toLowerCase()];
  const { schema } = (responses[status] ?? responses.default).content["application/json"];
  if (!ajv.validate({ ...schema, components: document.components }, body)) {
    throw new Error(`${method} ${path} ${status}: ${ajv.errorsText()}`);
  }
}
console.log(`OpenAPI ${validator.version}, ${samples.length} samples`);
