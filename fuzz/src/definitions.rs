//! Any file as an import. One that is refused must change nothing. One that is taken must outlast a power
//! cut, and its export must build the same broker.

use arbitrary::Unstructured;
use axum::body::{Body, to_bytes};
use axum::http::{Request, StatusCode};
use serde_json::{Value, json};

use crate::machine::{Hardware, Machine, in_time, simulate};
use crate::vocabulary::*;

const AS_GUEST: &str = "Basic Z3Vlc3Q6Z3Vlc3Q=";

pub fn seeds() -> Vec<Vec<u8>> {
    let queue =
        |name, arguments| json!({"vhost": "/", "name": name, "durable": true, "arguments": arguments});
    let exchange =
        |name, kind, arguments| json!({"vhost": "/", "name": name, "type": kind, "arguments": arguments});
    let binding = |source, to, kind| json!({"vhost": "/", "source": source, "destination": to, "destination_type": kind, "routing_key": "1", "arguments": {}});
    let rule = json!({"vhost": "/", "name": "p", "pattern": "^a", "apply-to": "all", "priority": 1, "definition": {"max-length": 5}});
    let parameter =
        |component, name, value| json!({"vhost": "/", "component": component, "name": name, "value": value});
    [
        json!({
            "users": [{"name": "u", "password": "secret", "tags": ["monitoring"], "limits": {"max-connections": 5}}],
            "vhosts": [{"name": "v", "metadata": {"description": "", "tags": ["a"], "default_queue_type": "quorum"}}],
            "permissions": [{"user": "u", "vhost": "v", "configure": "^(a|b)+$", "write": ".*", "read": ""}],
            "topic_permissions": [{"user": "u", "vhost": "/", "exchange": "x", "write": "^{username}", "read": ".*"}],
            "global_parameters": [{"name": "cluster_name", "value": "shop"}],
        }),
        json!({
            "queues": [queue("a", json!({"x-queue-type": "quorum"})), queue("b", json!({"x-message-ttl": 10}))],
            "policies": [rule],
            "parameters": [
                parameter("operator_policy", "o", rule.clone()),
                parameter("vhost-limits", "limits", json!({"max-queues": 3})),
            ],
        }),
        json!({
            "queues": [queue("a", json!({"x-queue-type": "stream", "x-max-age": "7D"}))],
            "exchanges": [
                exchange("x", "x-delayed-message", json!({"x-delayed-type": "topic"})),
                exchange("y", "x-consistent-hash", json!({"hash-header": "k"})),
            ],
            "bindings": [binding("x", "y", "exchange"), binding("y", "a", "queue"), binding("amq.headers", "a", "queue")],
        }),
    ]
    .map(|file| file.to_string().into())
    .into()
}

pub fn run(input: &[u8]) {
    simulate(async {
        let machine = Hardware::new("a").boot().await;
        let before = export(&machine).await;
        let (status, answer) = call(&machine, "POST", input.to_vec()).await;
        let after = export(&machine).await;
        assert!(!status.is_server_error(), "{status}: {answer}");
        assert!(status.is_success() || after == before, "a refused file changed something: {answer}");
        let hardware = machine.cut_power().await;
        // A file may lock the importer out.
        let Some(after) = after.filter(|_| status.is_success()) else { return };

        let machine = hardware.boot().await;
        assert_eq!(
            export(&machine).await.map(durable_part),
            Some(durable_part(after.clone())),
            "after a power cut"
        );
        machine.cut_power().await;

        let machine = Hardware::new("a").boot().await;
        let (status, answer) = call(&machine, "POST", after.to_string().into()).await;
        assert!(status.is_success(), "an export was refused: {answer}");
        assert_eq!(export(&machine).await, Some(after), "in a broker built from the export");
        machine.cut_power().await;
    });
}

async fn call(machine: &Machine, method: &str, body: Vec<u8>) -> (StatusCode, Value) {
    let request = Request::builder().method(method).uri("/api/definitions").header("authorization", AS_GUEST);
    let response = in_time("an answer", machine.broker.answer(request.body(Body::from(body)).unwrap())).await;
    let (status, body) = (response.status(), to_bytes(response.into_body(), usize::MAX).await.unwrap());
    (status, if body.is_empty() { Value::Null } else { serde_json::from_slice(&body).expect("JSON") })
}

/// With each section sorted, since its order means nothing.
async fn export(machine: &Machine) -> Option<Value> {
    let (status, mut file) = call(machine, "GET", Vec::new()).await;
    let sections = file.as_object_mut()?.values_mut().filter_map(Value::as_array_mut);
    sections.for_each(|section| section.sort_by_cached_key(Value::to_string));
    status.is_success().then_some(file)
}

/// What is not durable goes at a restart, and takes bindings and auto-delete objects with it.
fn durable_part(mut file: Value) -> Value {
    for section in ["queues", "exchanges"] {
        file[section]
            .as_array_mut()
            .unwrap()
            .retain(|object| object["durable"] == true && object["auto_delete"] == false);
    }
    let names = |section: &str| {
        Vec::from_iter(file[section].as_array().unwrap().iter().map(|it| json!([it["vhost"], it["name"]])))
    };
    let (queues, exchanges) = (names("queues"), names("exchanges"));
    file["bindings"].as_array_mut().unwrap().retain(|binding| {
        let destinations = if binding["destination_type"] == "queue" { &queues } else { &exchanges };
        exchanges.contains(&json!([binding["vhost"], binding["source"]]))
            && destinations.contains(&json!([binding["vhost"], binding["destination"]]))
    });
    file
}

/// Changes one value of a JSON text. A change of bytes would mostly end in the JSON parser.
pub fn mutate(text: &[u8], seed: u32) -> Option<Vec<u8>> {
    let mut file: Value = serde_json::from_slice(text).ok()?;
    let noise = crate::noise_from(seed.into(), 32);
    let input = &mut Unstructured::new(&noise);
    let donor = somewhere(&mut file, input).ok()?.clone();
    edit(somewhere(&mut file, input).ok()?, donor, input).ok()?;
    Some(file.to_string().into())
}

fn somewhere<'a>(mut value: &'a mut Value, input: &mut Unstructured) -> arbitrary::Result<&'a mut Value> {
    for _ in 0..pick(input, &[3, 4, 2, 1, 5])? {
        value = match value {
            Value::Array(items) if !items.is_empty() => {
                let place = input.choose_index(items.len())?;
                &mut value[place]
            }
            Value::Object(fields) if !fields.is_empty() => {
                let key = input.choose_iter(fields.keys())?.clone();
                &mut value[key]
            }
            _ => break,
        };
    }
    Ok(value)
}

fn edit(value: &mut Value, donor: Value, input: &mut Unstructured) -> arbitrary::Result<()> {
    let terms = *input.choose(&[QUEUE_ARGUMENTS, QUEUE_ARGUMENTS, EXCHANGE_ARGUMENTS, BINDING_ARGUMENTS])?;
    let (key, texts) = *input.choose(terms)?;
    let (number, text) = (json!(input.choose(NUMBERS)?), input.choose(texts).ok().map(|text| json!(text)));
    match (value, input.int_in_range(0..=7)?) {
        (Value::Array(items), 0..4) => items.push(items.last().cloned().unwrap_or(donor)),
        (Value::Array(items), 4) => drop(items.pop()),
        (Value::Object(fields), 0..3) => drop(fields.insert(key.to_owned(), text.unwrap_or(number))),
        // As a policy has it.
        (Value::Object(fields), 3..5) => {
            drop(fields.insert(key.replacen("x-", "", 1), text.unwrap_or(number)))
        }
        (Value::Object(fields), 5) => drop(fields.remove(&input.choose_iter(fields.keys())?.clone())),
        (Value::Bool(flag), 0..6) => *flag = !*flag,
        (value @ Value::Number(_), 0..6) => *value = number,
        (value @ Value::String(_), 0..=5) => {
            let names = input
                .choose(&[QUEUES, EXCHANGES, KEYS, EXCHANGE_TYPES, &["guest", "/", "v", "(a{99}){99}"]])?
                .to_vec();
            *value = String::from_utf8_lossy(name(input, &names)?).into();
        }
        (value, 6) => {
            *value = input.choose(&[json!(null), json!([]), json!({}), json!(1.5), json!(u64::MAX)])?.clone()
        }
        (value, _) => *value = donor,
    }
    Ok(())
}
