//! Pages, filters, sorting, and the rates in them.

use leveret_tests::*;
use serde_json::{Value, json};

use super::management::fields;

fn names(list: &Value) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_list_is_filtered_then_sorted_then_paged() {
    let broker = Broker::start();
    let (client, api) = (broker.client(), broker.api());
    for (queue, depth) in [("audit", 3), ("order.a", 2), ("Order.b", 10), ("order.c", 0)] {
        client.declare(queue, json!({})).unwrap();
        client.send(queue, &vec!["m"; depth]);
    }
    let get = |query: &str| api.get(&format!("/api/queues?{query}")).1;
    eventually_eq(|| names(&get("sort=messages")), ["order.c", "order.a", "audit", "Order.b"]);
    let page = get(
        "page=2&page_size=2&name=ORDER&sort=messages&sort_reverse=true&columns=name,message_stats.publish",
    );
    let items = json!([{"name": "order.c", "message_stats": {"publish": 0}}]);
    let expected = json!({
        "items": items, "page": 2, "page_size": 2, "page_count": 2, "item_count": 1, "filtered_count": 3, "total_count": 4,
    });
    assert_eq!(page, expected);
    assert_eq!(
        names(&get("page=1&use_regex=true&name=%5Eorder%5C.%5Bac%5D")["items"]),
        ["order.a", "order.c"]
    );
    assert_eq!(get("page=1&name=nothing")["items"], json!([]));
    for (query, cause) in [
        ("page=0", "page"),
        ("page=2", "out of range"),
        ("page=1&page_size=501", "500"),
        ("page=1&use_regex=true&name=(", "regular expression"),
        (&format!("columns={}", "a,".repeat(1024)), "2048 bytes"),
        ("sort_reverse=yes", "true or false"),
    ] {
        assert!(get(query)["reason"].as_str().unwrap().contains(cause), "{query}");
    }
}

#[test]
fn rates_follow_traffic_and_do_not_count_what_was_there_before_a_restart() {
    let mut broker = Broker::start();
    let queue = broker.client().queue(json!({}));
    broker.client().send(&queue, &["old"; 20]);
    broker.terminate();
    broker.resume();
    let (client, api, path) = (broker.client(), broker.api(), format!("/api/queues/%2F/{queue}"));
    assert!(api.get(&path).1["idle_since"].is_string());

    client.send(&queue, &["new"; 10]);
    (0..5).for_each(|_| client.get(&queue).ack());
    // Ten messages in a window of five seconds.
    let rates = json!({"publish_details": {"rate": 2.0}, "deliver_get_details": {"rate": 1.0}, "ack_details": {"rate": 1.0}});
    for path in [path.as_str(), "/api/overview", "/api/vhosts/%2F"] {
        eventually_eq(|| fields(&api.get(path).1["message_stats"], &rates), rates.clone());
    }
    assert_eq!(api.get(&path).1["idle_since"], Value::Null);
    eventually("the queue to be idle", || api.get(&path).1["idle_since"].is_string().then_some(()));
    assert_eq!(api.get(&path).1["message_stats"]["publish_details"]["rate"], 0.0);
}
