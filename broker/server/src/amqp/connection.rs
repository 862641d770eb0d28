//! One client's task: it waits for whatever gives the session something to do, and then gives it a turn.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use leveret_amqp::FieldValue;
use leveret_amqp::method::{ConnectionCloseOk, ConnectionOpen, ConnectionOpenOk};
use leveret_cluster::go_to_back_of_line;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::exception::Result;
use super::link::{Caller, Finished};
use super::output::Output;
use super::registry::{SHUTDOWN, SharedSession};
use super::session::{Ending, Session};
use super::wire::{FAREWELL_PATIENCE, Wire};
use super::{Client, Exception, quota};
use crate::broker::Broker;

/// How long what a closed connection had asked for may still take.
const LOOSE_ENDS_PATIENCE: Duration = Duration::from_secs(5);

/// If `close-ok` is there before aiormq has begun to wait for it, aio-pika restores its channels on the
/// connection that it has just closed.
const AIORMQ_CLOSE_DELAY: Duration = Duration::from_millis(20);

/// The Go client can take an end of stream that comes together with `close-ok` for a failure.
const CLIENT_HANGS_UP_WITHIN: Duration = Duration::from_millis(250);

type Operations = FuturesUnordered<BoxFuture<'static, Finished>>;

pub async fn run(broker: Arc<Broker>, mut wire: Wire, client: Arc<Client>) {
    let caller = Caller { id: broker.node.connection_id(), broker, client };
    let session = Arc::new(Mutex::new(Session::new(caller.clone(), Instant::now().into_std())));
    let mut operations = Operations::new();
    let ending = match Box::pin(admit(&caller, &session)).await {
        Ok(()) => {
            let Client { name, user, vhost, .. } = &*caller.client;
            tracing::debug!(connection = name, ?user, ?vhost, "opened a connection");
            ConnectionOpenOk {}.encode(0, &mut session.lock().link.output.frames);
            converse(&session, &mut wire, &mut operations).await
        }
        Err(refusal) => Ending::Closed(refusal, ConnectionOpen::ID),
    };
    let (output, has_exclusive_queues) = session.lock().finish();
    caller.broker.connections.remove(caller.id);
    drop(session);
    let tidy_up = async {
        let _ = timeout(LOOSE_ENDS_PATIENCE, operations.count()).await;
        if has_exclusive_queues {
            caller.broker.node.connection_closed(caller.id).await;
        }
    };
    Box::pin(take_leave(&caller.client, wire, output, ending, Box::pin(tidy_up))).await;
}

/// The checks follow the entry in the registry, so a deletion or a stop is seen by one or the other.
async fn admit(caller: &Caller, session: &SharedSession) -> Result {
    let Caller { broker, client, .. } = caller;
    broker.connections.add(caller, session.clone())?;
    broker.node.view().topology.check_open(&client.user, &client.vhost)?;
    if broker.stopping.is_cancelled() {
        return Err(Exception::forced(SHUTDOWN));
    }
    quota::check_connection(broker, client).await
}

async fn converse(session: &SharedSession, wire: &mut Wire, operations: &mut Operations) -> Ending {
    let mailbox = session.lock().link.mailbox.clone();
    let mut timer = pin!(sleep_until(Instant::now()));
    loop {
        {
            let mut session = session.lock();
            let ending = session.turn(Instant::now().into_std(), &mut wire.input);
            operations.extend(session.link.started.drain(..));
            if let Some(ending) = ending {
                return ending;
            }
            if timer.deadline() != session.link.next_tick.into() {
                timer.as_mut().reset(session.link.next_tick.into());
            }
        }
        // The queues that were just woken may be waiting for this very thread.
        if wire.input.was_filled() {
            tokio::task::yield_now().await;
        }
        let mut mail = pin!(mailbox.wait());
        let has_mail = poll_fn(|cx| {
            let mut has_news = exchange_bytes(cx, &mut session.lock(), wire);
            // Not under the lock, since an operation may look at this very session.
            while let Poll::Ready(Some(finished)) = operations.poll_next_unpin(cx) {
                session.lock().finished.push(finished);
                has_news = true;
            }
            let has_mail = mail.as_mut().poll(cx).is_ready();
            if has_news || has_mail || timer.as_mut().poll(cx).is_ready() {
                Poll::Ready(has_mail)
            } else {
                Poll::Pending
            }
        });
        if has_mail.await {
            go_to_back_of_line().await;
        }
    }
}

/// Returns whether the session has more to do now.
fn exchange_bytes(cx: &mut Context<'_>, session: &mut Session, wire: &mut Wire) -> bool {
    let mut has_news = false;
    let output = &mut session.link.output;
    if !output.is_empty() {
        let was_full = output.is_full();
        match output.poll_write(cx, Pin::new(&mut *wire.socket), &mut session.sent_bytes) {
            Poll::Ready(Ok(())) => has_news = was_full,
            Poll::Ready(Err(error)) => {
                session.cannot_write(&error);
                has_news = true;
            }
            Poll::Pending => {}
        }
    }
    has_news |= session.weigh_outbound();
    if session.wants_input()
        && let Poll::Ready(result) = wire.input.poll_read(cx, &mut wire.socket)
    {
        session.has_read(result);
        has_news = true;
    }
    has_news
}

/// A client that closes finds its exclusive queues gone once it has its answer.
async fn take_leave(
    client: &Client,
    mut wire: Wire,
    mut output: Output,
    ending: Ending,
    tidy_up: impl Future,
) {
    let connection = &client.name;
    match ending {
        Ending::Lost(reason) => {
            tracing::info!(connection, reason, "lost a connection");
            drop(wire);
            tidy_up.await;
        }
        Ending::Agreed => {
            tracing::debug!(connection, "a client closed its connection");
            tidy_up.await;
            if client.properties.get(b"product").and_then(FieldValue::as_bytes) == Some(b"aiormq") {
                sleep(AIORMQ_CLOSE_DELAY).await;
            }
            ConnectionCloseOk {}.encode(0, &mut output.frames);
            let _ = timeout(LOOSE_ENDS_PATIENCE, say_last_words(&mut wire, output, None)).await;
        }
        Ending::Closed(exception, cause) => {
            tracing::warn!(connection, reason = ?exception.to_string(), "closing a connection");
            exception.encode(0, cause, &mut output.frames);
            let last_words = say_last_words(&mut wire, output, Some(client.frame_max));
            let _ = tokio::join!(tidy_up, timeout(FAREWELL_PATIENCE, last_words));
        }
    }
}

async fn say_last_words(
    wire: &mut Wire,
    mut output: Output,
    answer_frame_max: Option<u32>,
) -> io::Result<()> {
    poll_fn(|cx| output.poll_write(cx, Pin::new(&mut *wire.socket), &mut 0)).await?;
    if let Some(frame_max) = answer_frame_max {
        wire.await_close_ok(frame_max).await?;
    } else {
        let _ = timeout(CLIENT_HANGS_UP_WITHIN, wire.await_hangup()).await;
    }
    wire.hang_up().await
}
