import { createHmac, timingSafeEqual } from "node:crypto";

export function verify(secret, header, body) {
  const [, time, codes] = /^t=(\d+)((?:,v1=[0-9a-f]{64})+)$/.exec(header) ?? [];
  if (!codes || Math.abs(Date.now() / 1000 - time) > 300) return false;
  const expected = createHmac("sha256", secret).update(`${time}.`).update(body).digest();
  const matches = (code) => timingSafeEqual(expected, Buffer.from(code, "hex"));
  return codes.split(",v1=").slice(1).some(matches);
}
