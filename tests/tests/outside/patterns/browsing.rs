use super::*;
use crate::protocol::dead_letters::{dead_letters_to, deaths};

#[test]
fn browsing_pages_through_a_queue_and_disturbs_nothing_but_what_is_deleted() {
    on_each_leveret_queue_type(|broker, endpoint| {
        let (client, api) = (endpoint.client(), broker.api());
        let queue = client.queue(json!({}));
        client.send(&queue, &["a", "b", "c"]);
        let path = messages_path(&queue);
        let next = api.get(&format!("{path}?limit=1")).1["next"].clone();
        let rest = api.get(&format!("{path}?from={}", next.as_str().unwrap())).1;
        assert_eq!((&rest["messages"][0]["payload"], &rest["next"]), (&json!("b"), &Value::Null));
        let delete = || api.post(&format!("{path}/delete"), &json!({"tickets": [next]})).1["count"].clone();
        assert_eq!([delete(), delete()], [1, 0]);
        assert!(client.consume(&queue).expect(["a", "c"]).iter().all(|message| !message.redelivered));
    });
}

#[test]
fn dead_letters_go_back_to_the_queue_that_they_died_in_and_others_stay() {
    on_each_leveret_queue_type(|broker, endpoint| {
        let (client, exchange) = (endpoint.client(), endpoint.client().exchange("fanout"));
        let parked = client.queue(json!({}));
        let arguments = dead_letters_to(&parked, json!({"x-deduplication-window": 3_600_000}));
        let [first, second, deleted] = [(); 3].map(|()| client.queue(arguments.clone()));
        [&first, &second, &deleted].into_iter().for_each(|queue| client.bind(queue, &exchange, ""));
        client.publish_with(&exchange, "key", "job", with_id("1"));
        for (queue, count) in [(&first, 1), (&second, 2), (&deleted, 3)] {
            client.get(queue).reject();
            client.await_ready(&parked, count);
        }
        client.delete_queue(&deleted);
        client.publish_with("", &parked, "forged", with_headers(json!({"x-death": [{"queue": first}]})));
        assert_eq!(browse(broker, &parked, "died_in"), json!([first, second, deleted, null]));

        let redrive = |choice| broker.api().post(&format!("{}/redrive", messages_path(&parked)), &choice).1;
        let chosen = json!({"tickets": [browse(broker, &parked, "ticket")[1]]});
        assert_eq!(redrive(chosen), json!({"count": 1, "left": 0}));
        let back = client.get(&second);
        assert_eq!((back.exchange.as_str(), back.routing_key.as_str()), (&*exchange, "key"));
        assert_eq!(deaths(&back), json!([[second, "rejected", 1]]));
        assert_eq!(redrive(json!({"all": true})), json!({"count": 1, "left": 2}));
        assert_eq!(client.get(&first).body(), "job");
        assert_eq!(client.drain(&parked), ["job", "forged"]);
    });
}

#[test]
fn a_vague_choice_a_bad_ticket_or_a_missing_permission_changes_nothing() {
    let broker = Broker::start();
    let (client, api) = (broker.client(), broker.api());
    let queue = client.queue(json!({}));
    client.send(&queue, &["kept"]);
    let path = messages_path(&queue);
    for choice in
        [json!({}), json!({"all": false}), json!({"all": true, "tickets": []}), json!({"tickets": ["no"]})]
    {
        assert_eq!(api.post(&format!("{path}/delete"), &choice).0, 400, "{choice}");
    }
    assert_eq!(
        ["limit=0", "limit=1001", "from=1-2"].map(|query| api.get(&format!("{path}?{query}")).0),
        [400; 3]
    );
    let all = json!({"all": true});
    api.set("/api/permissions/%2F/guest", json!({"configure": ".*", "write": "", "read": ".*"}));
    assert_eq!(api.post(&format!("{path}/redrive"), &all).0, 401);
    assert_eq!(browse(&broker, &queue, "payload"), json!(["kept"]));
    api.set("/api/permissions/%2F/guest", json!({"configure": ".*", "write": ".*", "read": ""}));
    assert_eq!([api.get(&path).0, api.post(&format!("{path}/delete"), &all).0], [401; 2]);
}
