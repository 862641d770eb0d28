//! Every method of AMQP 0-9-1 and of RabbitMQ's extensions to it, each written once.

mod declare;

use crate::argument::{Argument, Reader, Writer};
use crate::frame::put_frame;
use crate::wire::Wire;
use crate::{DecodeError, FieldTable, FrameKind, LongString};

/// The two numbers that name a method. The default, zero and zero, means "no method" in a close.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MethodId {
    pub class: u16,
    pub method: u16,
}

impl MethodId {
    /// Which method a frame's payload holds, whether or not the rest is valid.
    #[inline]
    pub fn of(mut payload: &[u8]) -> Option<Self> {
        Some(Self { class: u16::take(&mut payload)?, method: u16::take(&mut payload)? })
    }
}

declare::methods! {
    10 10 "connection.start" ConnectionStart<'a> {
        version_major: u8, version_minor: u8, server_properties: FieldTable,
        mechanisms: LongString<'a>, locales: LongString<'a>
    };
    10 11 "connection.start-ok" ConnectionStartOk<'a> {
        client_properties: FieldTable, mechanism: &'a [u8], response: LongString<'a>, locale: &'a [u8]
    };
    10 20 "connection.secure" ConnectionSecure<'a> { challenge: LongString<'a> };
    10 21 "connection.secure-ok" ConnectionSecureOk<'a> { response: LongString<'a> };
    /// The heartbeat is in seconds. Zero means no limit, or no heartbeats.
    10 30 "connection.tune" ConnectionTune { channel_max: u16, frame_max: u32, heartbeat: u16 };
    10 31 "connection.tune-ok" ConnectionTuneOk { channel_max: u16, frame_max: u32, heartbeat: u16 };
    10 40 "connection.open" ConnectionOpen<'a> { virtual_host: &'a [u8] } [&[u8], bool];
    10 41 "connection.open-ok" ConnectionOpenOk [&[u8]] {};
    10 50 "connection.close" ConnectionClose<'a> {
        reply_code: u16, reply_text: &'a [u8], class_id: u16, method_id: u16
    };
    10 51 "connection.close-ok" ConnectionCloseOk {};
    10 60 "connection.blocked" ConnectionBlocked<'a> { reason: &'a [u8] };
    10 61 "connection.unblocked" ConnectionUnblocked {};
    10 70 "connection.update-secret" ConnectionUpdateSecret<'a> {
        new_secret: LongString<'a>, reason: &'a [u8]
    };
    10 71 "connection.update-secret-ok" ConnectionUpdateSecretOk {};

    20 10 "channel.open" ChannelOpen [&[u8]] {};
    20 11 "channel.open-ok" ChannelOpenOk [LongString] {};
    20 20 "channel.flow" ChannelFlow { active: bool };
    20 21 "channel.flow-ok" ChannelFlowOk { active: bool };
    20 40 "channel.close" ChannelClose<'a> {
        reply_code: u16, reply_text: &'a [u8], class_id: u16, method_id: u16
    };
    20 41 "channel.close-ok" ChannelCloseOk {};

    /// Left over from AMQP 0-8. Old clients still send it, and RabbitMQ answers.
    30 10 "access.request" AccessRequest<'a> {
        realm: &'a [u8], exclusive: bool, passive: bool, active: bool, write: bool, read: bool
    };
    30 11 "access.request-ok" AccessRequestOk { ticket: u16 };

    40 10 "exchange.declare" ExchangeDeclare<'a> [u16] {
        exchange: &'a [u8], kind: &'a [u8], passive: bool, durable: bool, auto_delete: bool,
        internal: bool, no_wait: bool, arguments: FieldTable
    };
    40 11 "exchange.declare-ok" ExchangeDeclareOk {};
    40 20 "exchange.delete" ExchangeDelete<'a> [u16] { exchange: &'a [u8], if_unused: bool, no_wait: bool };
    40 21 "exchange.delete-ok" ExchangeDeleteOk {};
    40 30 "exchange.bind" ExchangeBind<'a> [u16] {
        destination: &'a [u8], source: &'a [u8], routing_key: &'a [u8], no_wait: bool, arguments: FieldTable
    };
    40 31 "exchange.bind-ok" ExchangeBindOk {};
    40 40 "exchange.unbind" ExchangeUnbind<'a> [u16] {
        destination: &'a [u8], source: &'a [u8], routing_key: &'a [u8], no_wait: bool, arguments: FieldTable
    };
    40 51 "exchange.unbind-ok" ExchangeUnbindOk {};

    50 10 "queue.declare" QueueDeclare<'a> [u16] {
        queue: &'a [u8], passive: bool, durable: bool, exclusive: bool, auto_delete: bool, no_wait: bool,
        arguments: FieldTable
    };
    50 11 "queue.declare-ok" QueueDeclareOk<'a> { queue: &'a [u8], message_count: u32, consumer_count: u32 };
    50 20 "queue.bind" QueueBind<'a> [u16] {
        queue: &'a [u8], exchange: &'a [u8], routing_key: &'a [u8], no_wait: bool, arguments: FieldTable
    };
    50 21 "queue.bind-ok" QueueBindOk {};
    50 30 "queue.purge" QueuePurge<'a> [u16] { queue: &'a [u8], no_wait: bool };
    50 31 "queue.purge-ok" QueuePurgeOk { message_count: u32 };
    50 40 "queue.delete" QueueDelete<'a> [u16] {
        queue: &'a [u8], if_unused: bool, if_empty: bool, no_wait: bool
    };
    50 41 "queue.delete-ok" QueueDeleteOk { message_count: u32 };
    50 50 "queue.unbind" QueueUnbind<'a> [u16] {
        queue: &'a [u8], exchange: &'a [u8], routing_key: &'a [u8], arguments: FieldTable
    };
    50 51 "queue.unbind-ok" QueueUnbindOk {};

    60 10 "basic.qos" BasicQos { prefetch_size: u32, prefetch_count: u16, global: bool };
    60 11 "basic.qos-ok" BasicQosOk {};
    60 20 "basic.consume" BasicConsume<'a> [u16] {
        queue: &'a [u8], consumer_tag: &'a [u8], no_local: bool, no_ack: bool, exclusive: bool,
        no_wait: bool, arguments: FieldTable
    };
    60 21 "basic.consume-ok" BasicConsumeOk<'a> { consumer_tag: &'a [u8] };
    60 30 "basic.cancel" BasicCancel<'a> { consumer_tag: &'a [u8], no_wait: bool };
    60 31 "basic.cancel-ok" BasicCancelOk<'a> { consumer_tag: &'a [u8] };
    60 40 "basic.publish" BasicPublish<'a> [u16] {
        exchange: &'a [u8], routing_key: &'a [u8], mandatory: bool, immediate: bool
    };
    60 50 "basic.return" BasicReturn<'a> {
        reply_code: u16, reply_text: &'a [u8], exchange: &'a [u8], routing_key: &'a [u8]
    };
    60 60 "basic.deliver" BasicDeliver<'a> {
        consumer_tag: &'a [u8], delivery_tag: u64, redelivered: bool, exchange: &'a [u8],
        routing_key: &'a [u8]
    };
    60 70 "basic.get" BasicGet<'a> [u16] { queue: &'a [u8], no_ack: bool };
    60 71 "basic.get-ok" BasicGetOk<'a> {
        delivery_tag: u64, redelivered: bool, exchange: &'a [u8], routing_key: &'a [u8], message_count: u32
    };
    60 72 "basic.get-empty" BasicGetEmpty [&[u8]] {};
    60 80 "basic.ack" BasicAck { delivery_tag: u64, multiple: bool };
    60 90 "basic.reject" BasicReject { delivery_tag: u64, requeue: bool };
    60 100 "basic.recover-async" BasicRecoverAsync { requeue: bool };
    60 110 "basic.recover" BasicRecover { requeue: bool };
    60 111 "basic.recover-ok" BasicRecoverOk {};
    60 120 "basic.nack" BasicNack { delivery_tag: u64, multiple: bool, requeue: bool };

    85 10 "confirm.select" ConfirmSelect { no_wait: bool };
    85 11 "confirm.select-ok" ConfirmSelectOk {};

    90 10 "tx.select" TxSelect {};
    90 11 "tx.select-ok" TxSelectOk {};
    90 20 "tx.commit" TxCommit {};
    90 21 "tx.commit-ok" TxCommitOk {};
    90 30 "tx.rollback" TxRollback {};
    90 31 "tx.rollback-ok" TxRollbackOk {};
}
