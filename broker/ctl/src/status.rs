use anyhow::Result;
use indicatif::HumanBytes;
use serde_json::{Value, json};

use crate::api::{self, Api};
use crate::output::{self, Column, Format, field};

const TOTALS: [Column; 9] = [
    ("Cluster", "/cluster_name"),
    ("Version", "/product_version"),
    ("Connections", "/object_totals/connections"),
    ("Channels", "/object_totals/channels"),
    ("Consumers", "/object_totals/consumers"),
    ("Exchanges", "/object_totals/exchanges"),
    ("Queues", "/object_totals/queues"),
    ("Messages ready", "/queue_totals/messages_ready"),
    ("Messages unacked", "/queue_totals/messages_unacknowledged"),
];

pub fn run(api: &Api, format: Format) -> Result<String> {
    let (overview, nodes) = (api.get(&["overview"])?, api.list(&["nodes"])?);
    let queues = api::items(api.query(&["queues"], &[("columns", "state")])?)?;
    let down = queues.iter().filter(|queue| queue["state"] == "down").count();
    if let Format::Json = format {
        return Ok(output::json(&json!({"overview": overview, "nodes": nodes, "queues_down": down})));
    }
    let totals = TOTALS.map(|(label, pointer)| vec![label.to_owned(), field(&overview, pointer)]);
    let warning =
        (down > 0).then(|| vec!["Queues down".to_owned(), format!("{down}, whose messages are not counted")]);
    let totals = totals.into_iter().chain(warning);
    let heading = ["NODE", "STATE", "MEMORY", "MEMORY-LIMIT", "DISK-FREE"].map(str::to_owned).into();
    let nodes = [heading].into_iter().chain(nodes.iter().map(node_row));
    Ok(format!("{}\n{}", output::table(totals)?, output::table(nodes)?))
}

fn node_row(node: &Value) -> Vec<String> {
    let size = |key: &str| node[key].as_u64().map_or("-".to_owned(), |bytes| HumanBytes(bytes).to_string());
    let state =
        match ["running", "disk_free_alarm", "mem_alarm", "being_drained"].map(|key| node[key] == true) {
            [false, ..] => "unreachable",
            [_, true, ..] => "low on disk",
            [_, _, true, _] => "low on memory",
            [.., true] => "retiring",
            _ => "running",
        };
    vec![field(node, "/name"), state.to_owned(), size("mem_used"), size("mem_limit"), size("disk_free")]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_shows_its_trouble_and_no_figure_that_is_unknown() {
        assert_eq!(node_row(&json!({"name": "a", "running": false})), ["a", "unreachable", "-", "-", "-"]);
        let full = json!({"name": "a", "running": true, "disk_free_alarm": true, "disk_free": 2048});
        assert_eq!(node_row(&full), ["a", "low on disk", "-", "-", "2.00 KiB"]);
    }
}
