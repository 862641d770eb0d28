use std::time::Duration;

use anyhow::Context;
use futures::StreamExt;
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions, BasicRejectOptions};
use lapin::types::FieldTable;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

const RECONNECT_AFTER: Duration = Duration::from_secs(1);

/// It stops at once on SIGTERM, and needs to do no better: the Autoscaler stops only workers without a job.
pub async fn until_stopped(uri: &str) -> anyhow::Result<()> {
    let mut stop = signal(SignalKind::terminate())?;
    let work = async {
        while let Err(error) = consume(uri).await {
            eprintln!("connecting again after: {error:#}");
            sleep(RECONNECT_AFTER).await;
        }
    };
    tokio::select! {
        () = work => {}
        _ = stop.recv() => {}
    }
    Ok(())
}

async fn consume(uri: &str) -> anyhow::Result<()> {
    let connection = crate::connect(uri).await?;
    let channel = connection.create_channel().await?;
    // One order at a time, so that the rest stay in the queue for workers that are still starting.
    channel.basic_qos(1, BasicQosOptions::default()).await?;
    let options = BasicConsumeOptions::default();
    let mut orders =
        channel.basic_consume("billing".into(), "".into(), options, FieldTable::default()).await?;
    loop {
        bill(orders.next().await.context("the broker cancelled the consumer")??).await?;
    }
}

async fn bill(order: Delivery) -> lapin::Result<()> {
    let id = order.properties.message_id().as_ref().map_or("unknown", |id| id.as_str());
    let Ok(cents) = String::from_utf8_lossy(&order.data).parse::<u64>() else {
        println!("order {id} has no amount: rejected");
        return order.reject(BasicRejectOptions { requeue: false }).await.map(drop);
    };
    // Stands for the call to a payment provider, which takes a millisecond for each cent.
    sleep(Duration::from_millis(cents)).await;
    println!("order {id}: billed {cents} cents");
    // Only now: an unacked order counts as work, and returns to the queue if this worker dies.
    order.ack(BasicAckOptions::default()).await.map(drop)
}
