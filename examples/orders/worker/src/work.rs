use std::time::Duration;

use anyhow::Context;
use futures::StreamExt;
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions, BasicRejectOptions};
use lapin::types::FieldTable;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::sleep;

/// Stands for the call to a payment provider.
const BILLING_TIME: Duration = Duration::from_millis(200);
const RECONNECT_AFTER: Duration = Duration::from_secs(1);

pub async fn until_stopped(uri: &str) -> anyhow::Result<()> {
    let mut stop = signal(SignalKind::terminate())?;
    while let Err(error) = consume(uri, &mut stop).await {
        eprintln!("connecting again after: {error:#}");
        tokio::select! {
            () = sleep(RECONNECT_AFTER) => {}
            _ = stop.recv() => break,
        }
    }
    Ok(())
}

async fn consume(uri: &str, stop: &mut Signal) -> anyhow::Result<()> {
    let connection = crate::connect(uri).await?;
    let channel = connection.create_channel().await?;
    // One order at a time, so that the rest stay in the queue for workers that are still starting.
    channel.basic_qos(1, BasicQosOptions::default()).await?;
    let options = BasicConsumeOptions::default();
    let mut orders =
        channel.basic_consume("billing".into(), "".into(), options, FieldTable::default()).await?;
    // The signal is heeded only between orders, so scaling down interrupts none.
    loop {
        tokio::select! {
            biased;
            _ = stop.recv() => break,
            order = orders.next() => bill(order.context("the broker cancelled the consumer")??).await?,
        }
    }
    if let Err(error) = connection.close(200, "stopping".into()).await {
        eprintln!("stopping without a clean close: {error}");
    }
    Ok(())
}

async fn bill(order: Delivery) -> lapin::Result<()> {
    let id = order.properties.message_id().as_ref().map_or("unknown", |id| id.as_str());
    let Ok(cents) = String::from_utf8_lossy(&order.data).parse::<u64>() else {
        println!("order {id} has no amount: rejected");
        return order.reject(BasicRejectOptions { requeue: false }).await.map(drop);
    };
    sleep(BILLING_TIME).await;
    println!("order {id}: billed {cents} cents");
    // Only now: an unacked order counts as work, and returns to the queue if this worker dies.
    order.ack(BasicAckOptions::default()).await.map(drop)
}
