// The parts of the API's answers that the console reads, and what its pages are given.

export type Role = "viewer" | "editor" | "admin" | "owner";

export type State = "active" | "paused" | "failing" | "suspended";

export interface Progress {
  id: string;
  name: string;
  enabled: boolean;
  state: State;
  failing_since: string | null;
  backlog: number;
  overflow_bytes: number;
  overflow_limit_bytes: number;
  skipped: number;
  retrying: number;
  dead: number;
  denied: number;
  oldest_age_seconds: number;
  delivered: number;
  failed: number;
  last_error: string;
  last_error_at: string | null;
}

export interface TenantStatus {
  tenant: string;
  rates: { events_per_second: number; deliveries_per_second: number; failures_per_second: number };
  log: {
    first_seq: number;
    last_seq: number;
    bytes: number;
    limit_bytes: number;
    overflow_bytes: number;
    overflow_limit_bytes: number;
    letter_bytes: number;
    letter_limit_bytes: number;
  };
  subscriptions: Progress[];
}

export interface Bus {
  subscribers: { name: string; channels: string[]; backlog: number; oldest: string | null }[];
  dead_letters: number;
}

export interface Status extends TenantStatus {
  role: Role;
  mode: "nats" | "single-node";
  version: string;
  tenant_created_at: string;
  /** The IDs of subscriptions that are left out, because a policy hides some of their events. */
  withheld?: string[];
  // With the admin key only.
  tenants?: TenantStatus[];
  bus?: Bus;
  nodes?: number;
}

export interface Subscription {
  id: string;
  name: string;
  /** Empty for a pull subscription. */
  endpoint: string;
  ordered: boolean;
  event_types: string[];
  match_sources: string[];
  role: Role;
  enabled: boolean;
  state: State;
  suspended_because: string;
  header_names: string[];
  max_in_flight: number;
  max_per_second: number;
  when_full: string;
  format: string;
  signing: string;
  old_secret_until: string | null;
  created_at: string;
}

export interface Delivery {
  id: string;
  subscription: string;
  event_id: string;
  event_type: string;
  event_seq: number;
  status:
    "waiting" | "queued" | "delivered" | "dead" | "denied" | "filtered" | "discarded" | "unknown";
  attempts: number;
  last_status: number;
  last_error: string;
  first_failure_at: string | null;
  last_attempt_at: string | null;
  next_attempt_at: string | null;
}

export interface Attempt {
  at: string;
  duration_ms: number;
  status: number;
  error: string;
  /** For admins and owners only. */
  reply?: string;
}

/** What became of an event in one subscription. */
export interface Fate extends Delivery {
  subscription_name: string;
  /** 0 for the original delivery. */
  replay: number;
  history: Attempt[];
}

export interface Envelope {
  ID: string;
  Type: string;
  Time: string;
  Seq: number;
  Source?: string;
  Subject?: string;
}

/** An event is kept as text, since JSON.parse would change its payload. */
export interface LoggedEvent {
  seq: number;
  json: string;
}

export interface EventPage extends List<Envelope> {
  log: { first_seq: number; last_seq: number };
  next_seq: number;
  /** The key's role or a policy may hide events that match. */
  restricted?: boolean;
  unreadable_types?: string[];
}

export interface Group {
  name: string;
  tenant: string;
  channels: string[];
  members: number;
  backlog: number;
  /** Null if nothing waits, or only parked events do. */
  oldest: string | null;
  oldest_age_seconds: number;
  parked_keys: number;
  parked_events: number;
  dead_letters: number;
  last_error: string;
  exclusive: boolean;
  ordered: boolean;
  foreign: boolean;
}

export interface ParkedKey {
  key: string;
  events: number;
  attempts: number;
  last_error: string;
  next_attempt_at: string | null;
}

export interface BusDeadLetter {
  id: number;
  subscriber: string;
  reason: string;
  attempts: number;
  first_failure: string | null;
  last_failure: string | null;
  /** Absent when it cannot be read. */
  event?: Envelope;
}

export interface JsonSchema {
  $ref?: string;
  type?: string | string[];
  format?: string;
  description?: string;
  enum?: unknown[];
  const?: unknown;
  required?: string[];
  properties?: Record<string, JsonSchema>;
  items?: JsonSchema;
  allOf?: JsonSchema[];
  anyOf?: JsonSchema[];
  oneOf?: JsonSchema[];
}

export interface PayloadField {
  name: string;
  types: string[];
  required: boolean;
  /** The values that the schema lists. */
  values: string[];
  description: string;
}

export interface Channel {
  type: string;
  summary: string;
  transport: string;
  stability: string;
  permission: string;
  least_role: Role;
  schema: JsonSchema;
}

export interface Schema {
  id: string;
  type: string;
  version: number;
  description: string;
  required: string[];
  compatibility: string;
  least_role: Role;
  durable: boolean;
  json_schema: JsonSchema | null;
  /** Both are empty unless the payload is a Protocol Buffers message. */
  message: string;
  descriptor_set: string;
}

export interface List<Item> {
  items: Item[];
  has_more: boolean;
  cursor: string;
}

export interface Gap {
  from_seq: number;
  to_seq: number;
}

/** Strings and numbers become text. */
export type Child = Node | string | number | false | null | undefined | Child[];

export interface Visit {
  /** The part of the address after the page's name. */
  id: string;
  query: URLSearchParams;
  /** Aborted when the user leaves the page. */
  signal: AbortSignal;
}
