//! Exporting a definitions file, of the cluster or of one vhost.

use leveret_catalog::Queue;
use serde_json::{Value, json};

use super::answer::json_bytes;
use super::listing::write_array;
use super::parameters::{self, OPERATOR_POLICY_COMPONENT};
use super::{Answer, PRODUCT, RABBITMQ_VERSION, Request, VERSION};
use super::{bindings, exchanges, permissions, policies, queue_row, users, vhosts};

type Section<'a> = (&'static str, Box<dyn Iterator<Item = Value> + Send + 'a>);

pub async fn export(request: Request) -> Answer {
    let (topology, vhost) = (&request.view.topology, request.optional("vhost"));
    let mut head = json!({
        "rabbit_version": RABBITMQ_VERSION,
        "rabbitmq_version": RABBITMQ_VERSION,
        "product_name": PRODUCT,
        "product_version": VERSION,
        "rabbitmq_definition_format": if vhost.is_some() { "single_virtual_host" } else { "cluster" },
    });
    let mut sections = match vhost.and_then(|name| topology.vhost(name)) {
        Some(vhost) => {
            head["metadata"] = vhosts::definition(vhost)["metadata"].take();
            Vec::new()
        }
        None => cluster_sections(&request),
    };
    sections.extend(vhost_sections(&request));
    // Written piece by piece, for a tree of all of it would take many times the file's size.
    let mut body = head.to_string().into_bytes();
    body.pop();
    for (name, items) in sections {
        body.extend(format!(",\"{name}\":").bytes());
        let items = items.map(|mut item| {
            // One vhost's file can be imported into another.
            if let Some(object) = item.as_object_mut().filter(|_| vhost.is_some()) {
                object.remove("vhost");
            }
            item
        });
        write_array(&mut body, items).await;
    }
    body.push(b'}');
    Ok(json_bytes(body))
}

fn cluster_sections(request: &Request) -> Vec<Section<'_>> {
    let topology = &request.view.topology;
    let vhosts = topology.vhosts().filter_map(|name| topology.vhost(name));
    vec![
        ("users", Box::new(topology.users().map(|user| users::definition(topology, user)))),
        ("vhosts", Box::new(vhosts.map(|vhost| vhosts::definition(vhost)))),
        ("permissions", Box::new(permissions::rows(request).into_iter())),
        ("topic_permissions", Box::new(permissions::topic_rows(request).into_iter())),
        ("global_parameters", Box::new(parameters::global_rows(topology).into_iter())),
    ]
}

fn vhost_sections(request: &Request) -> Vec<Section<'_>> {
    let topology = &request.view.topology;
    let operator_policies = policies::rows(request, true).into_iter().map(|mut policy| {
        let [vhost, name] =
            ["vhost", "name"].map(|key| policy.as_object_mut().and_then(|fields| fields.remove(key)));
        json!({"vhost": vhost, "name": name, "component": OPERATOR_POLICY_COMPONENT, "value": policy})
    });
    let queues = topology.queues().filter(|queue| queue.exclusive.is_none() && request.covers(&queue.vhost));
    let queues = queues.filter(|queue| queue.delays_for().is_none());
    let exchanges = topology.exchanges().filter(|exchange| request.covers(&exchange.vhost));
    let exchanges = exchanges.filter(|exchange| !exchanges::is_built_in(&exchange.name));
    let bindings = topology.bindings().filter(|binding| request.covers(&binding.vhost));
    vec![
        ("parameters", Box::new(parameters::rows(request).into_iter().chain(operator_policies))),
        ("policies", Box::new(policies::rows(request, false).into_iter())),
        ("queues", Box::new(queues.map(|queue| queue_definition(queue)))),
        ("exchanges", Box::new(exchanges.map(|exchange| exchanges::definition(exchange)))),
        ("bindings", Box::new(bindings.map(|binding| bindings::definition(binding)))),
    ]
}

fn queue_definition(queue: &Queue) -> Value {
    json!({
        "vhost": queue.vhost,
        "name": queue.name,
        "durable": queue.durable,
        "auto_delete": queue.auto_delete,
        "arguments": queue_row::arguments(queue),
    })
}
