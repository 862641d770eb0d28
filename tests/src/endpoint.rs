//! Where a test connects, and with which type of queue.

use std::net::SocketAddr;
use std::{env, thread};

use crate::{Broker, Client, Login, Wire};

/// The `IP:PORT` of a running broker with the user `guest`, to check the tests themselves against it.
const EXISTING_BROKER: &str = "LEVERET_TEST_AMQP_ADDRESS";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueType {
    Classic,
    Quorum,
}

impl QueueType {
    pub const ALL: [Self; 2] = [Self::Classic, Self::Quorum];

    pub fn name(self) -> &'static str {
        match self {
            Self::Classic => "classic",
            Self::Quorum => "quorum",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Endpoint {
    pub address: SocketAddr,
    /// The type of the queues that its clients declare.
    pub queue_type: QueueType,
}

impl Endpoint {
    /// A new lapin connection as `guest`.
    #[track_caller]
    pub fn client(self) -> Client {
        self.client_as("guest", "guest", "%2F").expect("guest is let in")
    }

    /// The arguments are parts of a URI, and so percent-encoded.
    pub fn client_as(self, user: &str, password: &str, vhost: &str) -> lapin::Result<Client> {
        Client::connect(&format!("amqp://{user}:{password}@{}/{vhost}", self.address), self.queue_type)
    }

    /// A new raw connection as `guest`, with channel 1 open.
    #[track_caller]
    pub fn wire(self) -> Wire {
        Wire::open(self.address, &Login::default())
    }
}

/// Runs a test that needs only an AMQP port. It must take its names from [`unique`].
pub fn on_any_broker(test: impl FnOnce(Endpoint)) {
    match env::var(EXISTING_BROKER) {
        Ok(address) => test(Endpoint {
            address: address.parse().expect(EXISTING_BROKER),
            queue_type: QueueType::Classic,
        }),
        Err(_) => test(Broker::start().endpoint(QueueType::Classic)),
    }
}

/// Like [`on_any_broker`], once for each type of queue.
pub fn on_each_queue_type(test: impl Fn(Endpoint) + Sync) {
    on_any_broker(|endpoint| side_by_side(&|queue_type| test(Endpoint { queue_type, ..endpoint })));
}

/// The same for a test that only Leveret can pass, and so always has a broker of its own.
pub fn on_each_leveret_queue_type(test: impl Fn(&Broker, Endpoint) + Sync) {
    let broker = Broker::start();
    side_by_side(&|queue_type| test(&broker, broker.endpoint(queue_type)));
}

/// Each thread is named after its type, so that a failure says which it was.
fn side_by_side(test: &(dyn Fn(QueueType) + Sync)) {
    thread::scope(|scope| {
        for queue_type in QueueType::ALL {
            let thread = thread::Builder::new().name(queue_type.name().into());
            thread.spawn_scoped(scope, move || test(queue_type)).unwrap();
        }
    });
}

/// A name that no other test uses, in this run or an earlier one.
pub fn unique(stem: &str) -> String {
    format!("{stem}-{:016x}", rand::random::<u64>())
}
