// What the console reads of the HTTP API's answers. A count is absent while the broker cannot tell it.

type Table = Record<string, unknown>;
type Count = number | null | undefined;

interface Listing<Item> {
  items: Item[];
  page_count: number;
  filtered_count: number;
}

interface Depth {
  messages_ready?: Count;
  messages_unacknowledged?: Count;
}

interface Traffic {
  message_stats?: Partial<Record<`${"publish" | "deliver_get" | "ack"}_details`, { rate: number }>>;
}

interface Overview extends Traffic {
  cluster_name: string;
  product_version: string;
  queue_totals: Depth;
  object_totals: Partial<Record<"queues" | "connections" | "consumers", number>>;
}

interface Declared {
  vhost: string;
  name: string;
  type: string;
  durable: boolean;
  auto_delete: boolean;
  arguments: Table;
  owner?: string | null;
  policy?: string | null;
  effective_policy_definition?: Table;
}

interface Exchange extends Declared {
  internal: boolean;
}

interface Queue extends Declared, Depth, Traffic {
  exclusive: boolean;
  node: string;
  messages_delayed?: Count;
  messages?: Count;
  consumers?: Count;
  oldest_message_age_seconds?: Count;
  dead_letters_pending?: Count;
  consumer_details?: Consumer[];
  replicas?: Replica[];
}

interface Consumer {
  consumer_tag: string;
  client_name: string | null;
  messages_unacknowledged: number;
  ack_required: boolean;
  prefetch_count: number;
  activity_status: string;
  channel_details: { connection_name: string };
}

interface Replica {
  node: string;
  leader: boolean;
  voter: boolean;
  reachable: boolean;
  lag_entries: Count;
}

interface Binding {
  source: string;
  destination: string;
  destination_type: "queue" | "exchange";
  routing_key: string;
  arguments: Table;
}

interface Connection {
  name: string;
  vhost: string;
  user: string;
  node: string;
  state: string;
  ssl: boolean;
  channels: number;
  connected_at: number;
  client_properties: Table;
}

interface Channel extends Depth {
  number: number;
  confirm: boolean;
  transactional: boolean;
  prefetch_count: number;
  consumer_count: number;
  messages_unconfirmed: Count;
}

interface BrokerNode {
  name: string;
  running: boolean;
  being_drained?: boolean;
  uptime?: Count;
  mem_used?: Count;
  mem_limit?: Count;
  mem_alarm?: boolean;
  disk_free?: Count;
  disk_free_alarm?: boolean;
}

interface Message {
  exchange: string;
  routing_key: string;
  ticket: string;
  arrived: number;
  due: number | null;
  attempts: number;
  died_in: string | null;
  properties: Table;
  payload: string;
  payload_bytes: number;
  payload_encoding: string;
}

/** One step of a message: along a binding, or to an alternate exchange. */
interface Hop extends Binding {
  alternate: boolean;
}

interface Trace {
  queues: string[];
  hops: Hop[];
  by_chance: boolean;
}
