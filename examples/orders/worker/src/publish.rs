use anyhow::ensure;
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions};
use lapin::{BasicProperties, Confirmation};

const PERSISTENT: u8 = 2;

pub async fn burst(uri: &str, count: u32, pause_ms: Option<u64>) -> anyhow::Result<()> {
    let connection = crate::connect(uri).await?;
    let channel = connection.create_channel().await?;
    channel.confirm_select(ConfirmSelectOptions::default()).await?;

    let options = BasicPublishOptions { mandatory: true, ..BasicPublishOptions::default() };
    let mut confirms = Vec::new();
    for order in 1..=count {
        let cents = if order % 100 == 0 { String::new() } else { (150 + order % 100).to_string() };
        let properties = BasicProperties::default()
            .with_message_id(order.to_string().into())
            .with_delivery_mode(PERSISTENT);
        let key = "order.created.web".into();
        confirms
            .push(channel.basic_publish("orders".into(), key, options, cents.as_bytes(), properties).await?);
        if let Some(pause) = pause_ms {
            tokio::time::sleep(std::time::Duration::from_millis(pause)).await;
        }
    }
    for (order, confirm) in (1..).zip(confirms) {
        ensure!(
            matches!(confirm.await?, Confirmation::Ack(None)),
            "order {order} was refused or reached no queue"
        );
    }
    println!("{count} orders confirmed");
    Ok(connection.close(200, "done".into()).await?)
}
