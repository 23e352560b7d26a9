// Reads HTTP messages as JSON Lines of {headers, body in base64}, and prints each valid event's ID.
import { createInterface } from "node:readline";
import { CloudEvent, HTTP } from "cloudevents";

for await (const line of createInterface({ input: process.stdin })) {
  const { headers, body } = JSON.parse(line);
  const bytes = Buffer.from(body, "base64");
  const read = HTTP.toEvent({ headers, body: headers["content-type"] === "image/png" ? bytes : `${bytes}` });
  for (const event of [read].flat()) console.log(new CloudEvent(event, true).id);
}
