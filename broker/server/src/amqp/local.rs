//! A connection from inside the process, which is how a shovel reaches its own broker.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use leveret_catalog::{Name, SHOVEL_USER};
use leveret_link::Endpoint;

use super::wire::Wire;
use super::{Client, connection};
use crate::broker::Broker;

const PIPE_BYTES: usize = 256 << 10;
const FRAME_MAX_BYTES: u32 = 128 << 10;

pub fn local_endpoint(broker: Arc<Broker>, vhost: Name) -> Endpoint {
    Endpoint::Local(Arc::new(move |properties| {
        let nowhere = SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0));
        let client = Client {
            name: format!("shovel {:016x}", rand::random::<u64>()),
            peer: nowhere,
            local: nowhere,
            tls: false,
            mechanism: String::new(),
            user: SHOVEL_USER.into(),
            vhost: vhost.clone(),
            properties,
            connected_at: broker.node.now(),
            channel_max: 1,
            frame_max: FRAME_MAX_BYTES,
            heartbeat_seconds: 0,
        };
        let (near, far) = tokio::io::duplex(PIPE_BYTES);
        tokio::spawn(connection::run(broker.clone(), Wire::new(far), Arc::new(client)));
        Box::new(near)
    }))
}
