import { createHmac, timingSafeEqual } from "node:crypto";

export function verify(secret, header, body) {
  const [, time, code] = /^t=(\d+),v1=([0-9a-f]{64})$/.exec(header) ?? [];
  if (!code || Math.abs(Date.now() / 1000 - time) > 300) return false;
  const expected = createHmac("sha256", secret).update(`${time}.`).update(body).digest();
  return timingSafeEqual(expected, Buffer.from(code, "hex"));
}
