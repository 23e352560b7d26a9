// Makes an operator, an account and a user. Saves the user's .creds, and prints the server's lines.
import { writeFileSync } from "node:fs";
import { encodeAccount, encodeOperator, encodeUser, fmtCreds } from "@nats-io/jwt";
import { createAccount, createOperator, createUser } from "@nats-io/nkeys";

const [operator, system, account, user] = [createOperator(), createAccount(), createAccount(), createUser()];
const unlimited = (...names) => Object.fromEntries(names.map((name) => [name, -1]));
const limits = unlimited("conn", "subs", "data", "payload", "mem_storage", "disk_storage", "streams", "consumer");

writeFileSync(process.argv[2], fmtCreds(await encodeUser("user", user, account), user));
console.log(`operator: ${await encodeOperator("operator", operator)}
system_account: ${system.getPublicKey()}
resolver: MEMORY
resolver_preload: {
  ${system.getPublicKey()}: ${await encodeAccount("system", system, {}, { signer: operator })}
  ${account.getPublicKey()}: ${await encodeAccount("account", account, { limits }, { signer: operator })}
}`);
