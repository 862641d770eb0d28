//! The rows for HTTP are those of `docs/http-routes.md`, to which the server's own tests hold its routes.

use leveret_tests::*;

use super::table::{Standing, User, restore, source};

const ROUTES: &str = include_str!("../../../../docs/http-routes.md");

/// The rights that a route needs beside its tag, and a body that gets far enough to be asked for them.
/// A route that any manager may call, and that is no GET, must be here.
const RIGHTS: &[(&str, &str, &str)] = &[
    ("PUT /exchanges/{vhost}/{exchange}", "c", r#"{"type": "direct", "durable": false}"#),
    ("DELETE /exchanges/{vhost}/{exchange}", "c", ""),
    ("POST /exchanges/{vhost}/{exchange}/publish", "w", r#"{"routing_key": "", "payload": ""}"#),
    ("PUT /queues/{vhost}/{queue}", "c", r#"{"durable": false}"#),
    ("DELETE /queues/{vhost}/{queue}", "c", ""),
    ("DELETE /queues/{vhost}/{queue}/contents", "r", ""),
    ("POST /queues/{vhost}/{queue}/get", "r", r#"{"count": 1, "ackmode": "ack_requeue_false"}"#),
    ("POST /bindings/{vhost}/e/{exchange}/q/{queue}", "wr", ""),
    ("DELETE /bindings/{vhost}/e/{exchange}/q/{queue}/{key}", "wr", ""),
    ("POST /bindings/{vhost}/e/{exchange}/e/{destination}", "wr", ""),
    ("DELETE /bindings/{vhost}/e/{exchange}/e/{destination}/{key}", "wr", ""),
    ("DELETE /connections/username/{user}", "", ""),
    ("DELETE /connections/{connection}", "", ""),
    ("GET /leveret/queues/{vhost}/{queue}/messages", "r", ""),
    ("POST /leveret/queues/{vhost}/{queue}/messages/delete", "r", r#"{"all": true}"#),
    ("POST /leveret/queues/{vhost}/{queue}/messages/redrive", "wr", r#"{"all": true}"#),
    ("POST /leveret/trace", "", r#"{"vhost": "/", "exchange": "x", "routing_key": ""}"#),
];

/// The method, the path and the tag of each route.
pub fn routes() -> Vec<(&'static str, &'static str, &'static str)> {
    let rows = ROUTES.lines().filter(|line| line.starts_with("| `/"));
    let rows = rows.map(|row| row.split('|').map(|cell| cell.trim().trim_matches('`')).collect::<Vec<_>>());
    rows.flat_map(|cells| cells[2].split(", ").map(move |method| (method, cells[1], cells[3]))).collect()
}

/// Gives what went otherwise than the rows say.
pub fn try_as(broker: &Broker, user: &User) -> Vec<String> {
    let (client, address, mut faults) = (broker.client(), broker.address("http"), Vec::new());
    assert!(routes().len() > 100);
    for (row, (method, path, tag)) in routes().into_iter().enumerate() {
        let route = format!("{method} {path}");
        let listed = RIGHTS.iter().find(|(listed, ..)| *listed == route);
        assert!(listed.is_some() || method == "GET" || tag != "management", "say which rights {route} needs");
        let (_, rights, body) = listed.inspect(|_| restore(&client)).copied().unwrap_or_default();
        let is_in_vhost = path.contains("{vhost}") || body.contains("vhost");
        let is_open = user.has_tag(tag) && (!is_in_vhost || user.has_rights(rights));

        let segment = |part| match part {
            // The administrator would otherwise delete the vhost that the others need.
            "{vhost}" if route == "DELETE /vhosts/{vhost}" => "absent",
            "{vhost}" => "%2F",
            "{key}" => "~",
            _ if str::starts_with(part, '{') => "x",
            _ => part,
        };
        let path = path.split('/').map(segment).collect::<Vec<_>>().join("/");
        let api = Http::new(address);
        let api = if user.standing == Standing::WrongPassword { api.from(source(row)) } else { api };
        let api =
            if user.standing == Standing::Anonymous { api } else { api.login(user.name, user.password()) };
        let status = api.send(method, &format!("/api{path}"), &[], body).status().as_u16();
        let is_done = status < 300 || !is_in_vhost || listed.is_none();
        if is_open != (status != 401) || [405, 429, 500].contains(&status) || is_open && !is_done {
            faults.push(format!("{route} as {} gave {status}", user.name));
        }
    }
    faults
}
