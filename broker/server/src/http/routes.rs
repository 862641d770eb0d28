//! Every route, with the role that it needs. The gate also keeps a caller from a `{vhost}` in which
//! it has no permissions. The first row that fits is taken.

use axum::http::Method;
use futures::future::BoxFuture;
use leveret_api::RefusalKind;
use leveret_catalog::Name;
use percent_encoding::percent_decode_str;

use super::request::Role;
use super::*;
use crate::amqp::Limits;

const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_DEFINITIONS_BYTES: usize = 64 << 20;

pub struct Route {
    method: Method,
    path: &'static str,
    pub role: Role,
    pub handler: fn(Request) -> BoxFuture<'static, Answer>,
}

macro_rules! routes {
    ($($method:ident $path:literal $role:ident $handler:path;)*) => {
        &[$(Route {
            method: Method::$method,
            path: $path,
            role: Role::$role,
            handler: |request| Box::pin($handler(request)),
        }),*]
    };
}

static ROUTES: &[Route] = routes! {
    GET "overview" Management overview::show;
    GET "whoami" Management users::whoami;
    GET "cluster-name" Management parameters::show_cluster_name;
    PUT "cluster-name" Administrator parameters::put_cluster_name;
    GET "nodes" Monitoring nodes::list;
    GET "nodes/{node}" Monitoring nodes::show;
    GET "nodes/{node}/memory" Monitoring nodes::memory;
    POST "rebalance/queues" Administrator nodes::rebalance;
    GET "feature-flags" Management overview::none;
    GET "deprecated-features" Management overview::none;
    GET "deprecated-features/used" Management overview::none;

    GET "health/checks/alarms" Management health::alarms;
    GET "health/checks/local-alarms" Management health::local_alarms;
    GET "health/checks/port-listener/{port}" Management health::port_listener;
    GET "health/checks/protocol-listener/{protocols}" Management health::protocol_listener;
    GET "health/checks/node-is-quorum-critical" Management health::quorum_critical;
    GET "health/checks/below-node-connection-limit" Management health::below_connection_limit;
    GET "health/checks/ready-to-serve-clients" Management health::ready_for_clients;
    GET "health/checks/is-in-service" Management health::in_service;
    GET "health/checks/virtual-hosts" Management health::in_service;
    GET "health/checks/metadata-store/initialized" Management health::in_service;
    GET "healthchecks/node" Management health::in_service;
    GET "healthchecks/node/{node}" Monitoring health::node_in_service;
    GET "aliveness-test/{vhost}" Management health::in_service;

    GET "vhosts" Management vhosts::list;
    GET "vhosts/{vhost}" Administrator vhosts::show;
    PUT "vhosts/{name}" Administrator vhosts::put;
    DELETE "vhosts/{vhost}" Administrator vhosts::delete;
    POST "vhosts/{vhost}/deletion/protection" Administrator vhosts::protect;
    DELETE "vhosts/{vhost}/deletion/protection" Administrator vhosts::unprotect;
    GET "vhosts/{vhost}/permissions" Administrator permissions::list;
    GET "vhosts/{vhost}/topic-permissions" Administrator permissions::list_topics;
    GET "vhosts/{vhost}/connections" Management connections::list;
    GET "vhosts/{vhost}/channels" Management connections::list_channels;

    GET "users" Administrator users::list;
    GET "users/without-permissions" Administrator users::list_without_permissions;
    POST "users/bulk-delete" Administrator users::delete_many;
    GET "users/{user}" Administrator users::show;
    PUT "users/{user}" Administrator users::put;
    DELETE "users/{user}" Administrator users::delete;
    GET "users/{user}/permissions" Administrator permissions::list;
    GET "users/{user}/topic-permissions" Administrator permissions::list_topics;
    GET "permissions" Administrator permissions::list;
    GET "permissions/{vhost}/{user}" Administrator permissions::show;
    PUT "permissions/{vhost}/{user}" Administrator permissions::put;
    DELETE "permissions/{vhost}/{user}" Administrator permissions::delete;
    GET "topic-permissions" Administrator permissions::list_topics;
    GET "topic-permissions/{vhost}/{user}" Administrator permissions::show_topics;
    PUT "topic-permissions/{vhost}/{user}" Administrator permissions::put_topic;
    DELETE "topic-permissions/{vhost}/{user}" Administrator permissions::delete_topics;
    DELETE "topic-permissions/{vhost}/{user}/{exchange}" Administrator permissions::delete_topics;

    GET "policies" Management policies::list::<false>;
    GET "policies/{vhost}" Management policies::list::<false>;
    GET "policies/{vhost}/{name}" Management policies::show::<false>;
    PUT "policies/{vhost}/{name}" Policymaker policies::put::<false>;
    DELETE "policies/{vhost}/{name}" Policymaker policies::delete::<false>;
    GET "operator-policies" Management policies::list::<true>;
    GET "operator-policies/{vhost}" Management policies::list::<true>;
    GET "operator-policies/{vhost}/{name}" Management policies::show::<true>;
    PUT "operator-policies/{vhost}/{name}" Administrator policies::put::<true>;
    DELETE "operator-policies/{vhost}/{name}" Administrator policies::delete::<true>;

    GET "vhost-limits" Management limits::list_of_vhosts;
    GET "vhost-limits/{vhost}" Management limits::list_of_vhosts;
    PUT "vhost-limits/{vhost}/{limit}" Administrator limits::put;
    DELETE "vhost-limits/{vhost}/{limit}" Administrator limits::delete;
    GET "user-limits" Management limits::list_of_users;
    GET "user-limits/{user}" Management limits::list_of_users;
    PUT "user-limits/{user}/{limit}" Administrator limits::put;
    DELETE "user-limits/{user}/{limit}" Administrator limits::delete;

    GET "parameters" Policymaker parameters::list;
    GET "parameters/{component}" Policymaker parameters::list;
    GET "parameters/{component}/{vhost}" Policymaker parameters::list;
    GET "parameters/{component}/{vhost}/{name}" Policymaker parameters::show;
    PUT "parameters/{component}/{vhost}/{name}" Administrator parameters::put;
    DELETE "parameters/{component}/{vhost}/{name}" Administrator parameters::delete;
    GET "shovels" Monitoring shovels::list;
    GET "shovels/{vhost}" Monitoring shovels::list;
    GET "shovels/vhost/{vhost}/{name}" Monitoring shovels::show;
    GET "global-parameters" Policymaker parameters::list_global;
    GET "global-parameters/{name}" Policymaker parameters::show_global;
    PUT "global-parameters/{name}" Administrator parameters::put_global;
    DELETE "global-parameters/{name}" Administrator parameters::delete_global;

    GET "exchanges" Management exchanges::list;
    GET "exchanges/{vhost}" Management exchanges::list;
    GET "exchanges/{vhost}/{exchange}" Management exchanges::show;
    PUT "exchanges/{vhost}/{exchange}" Management exchanges::put;
    DELETE "exchanges/{vhost}/{exchange}" Management exchanges::delete;
    POST "exchanges/{vhost}/{exchange}/publish" Management messages::publish;
    GET "exchanges/{vhost}/{exchange}/bindings/source" Management bindings::list;
    GET "exchanges/{vhost}/{destination}/bindings/destination" Management bindings::list;

    GET "queues" Management queues::list;
    GET "queues/detailed" Management queues::list;
    GET "queues/{vhost}" Management queues::list;
    GET "queues/{vhost}/{queue}" Management queues::show;
    PUT "queues/{vhost}/{queue}" Management queues::put;
    DELETE "queues/{vhost}/{queue}" Management queues::delete;
    DELETE "queues/{vhost}/{queue}/contents" Management queues::purge;
    POST "queues/{vhost}/{queue}/get" Management messages::get;
    GET "queues/{vhost}/{queue}/bindings" Management bindings::list;

    GET "bindings" Management bindings::list;
    GET "bindings/{vhost}" Management bindings::list;
    GET "bindings/{vhost}/e/{exchange}/q/{queue}" Management bindings::list;
    POST "bindings/{vhost}/e/{exchange}/q/{queue}" Management bindings::create;
    GET "bindings/{vhost}/e/{exchange}/q/{queue}/{key}" Management bindings::show;
    DELETE "bindings/{vhost}/e/{exchange}/q/{queue}/{key}" Management bindings::delete;
    GET "bindings/{vhost}/e/{exchange}/e/{destination}" Management bindings::list;
    POST "bindings/{vhost}/e/{exchange}/e/{destination}" Management bindings::create;
    GET "bindings/{vhost}/e/{exchange}/e/{destination}/{key}" Management bindings::show;
    DELETE "bindings/{vhost}/e/{exchange}/e/{destination}/{key}" Management bindings::delete;

    GET "connections" Management connections::list;
    GET "connections/username/{user}" Management connections::list;
    DELETE "connections/username/{user}" Management connections::close;
    GET "connections/{connection}" Management connections::show;
    DELETE "connections/{connection}" Management connections::close;
    GET "connections/{connection}/channels" Management connections::list_channels;
    GET "channels" Management connections::list_channels;
    GET "channels/{channel}" Management connections::show_channel;
    GET "consumers" Management connections::list_consumers;
    GET "consumers/{vhost}" Management connections::list_consumers;

    GET "definitions" Administrator definitions::export;
    POST "definitions" Administrator import::import;
    GET "definitions/{vhost}" Administrator definitions::export;
    POST "definitions/{vhost}" Administrator import::import;

    PUT "leveret/queues" Administrator managed::put_queue;
    POST "leveret/queues/release" Administrator managed::release_queue;
    POST "leveret/queues/delete" Administrator managed::delete_queue;
    PUT "leveret/exchanges" Administrator managed::put_exchange;
    POST "leveret/exchanges/release" Administrator managed::release_exchange;
    POST "leveret/exchanges/delete" Administrator managed::delete_exchange;
    POST "leveret/bind" Administrator managed::bind;
    POST "leveret/unbind" Administrator managed::unbind;
    GET "leveret/queues/{vhost}/{queue}/messages" Management browse::list;
    POST "leveret/queues/{vhost}/{queue}/messages/delete" Management browse::delete;
    POST "leveret/queues/{vhost}/{queue}/messages/redrive" Management browse::redrive;
    GET "leveret/backup" Administrator backup::list;
    GET "leveret/backup/{vhost}/{queue}" Administrator backup::read;
    POST "leveret/backup/{vhost}/{queue}" Administrator backup::write;
    GET "leveret/watch" Administrator watch::watch;
    POST "leveret/trace" Management trace::trace;
    GET "leveret/cluster" Monitoring nodes::cluster;
    PUT "leveret/format-version" Administrator nodes::raise_format;
    POST "leveret/nodes/{node}/retire" Administrator nodes::retire;
    GET "leveret/nodes/{node}/may-stop" Monitoring nodes::may_stop;
    POST "leveret/consumers/list" Administrator draining::list;
    POST "leveret/consumers/pause" Administrator draining::pause;
    POST "leveret/consumers/resume" Administrator draining::resume;
};

type Parameters = Vec<(&'static str, Name)>;

/// `path` is what follows `/api/`.
pub fn find(method: &Method, path: &str) -> Result<(&'static Route, Parameters), Problem> {
    let method = if method == Method::HEAD { &Method::GET } else { method };
    let segments = path.split('/').map(|segment| percent_decode_str(segment).decode_utf8().map(Name::from));
    let segments: Vec<_> =
        segments.collect::<Result<_, _>>().map_err(|_| Problem::bad_request("the path is not UTF-8"))?;
    // A slash at the end counts for nothing, unless no route fits without it.
    let trimmed = path.ends_with('/').then(|| &segments[..segments.len() - 1]);
    let readings = trimmed.into_iter().chain([&segments[..]]);
    let fitting =
        readings.flat_map(|segments| ROUTES.iter().filter_map(|route| Some((route, route.fit(segments)?))));
    let mut methods = Vec::new();
    for (route, parameters) in fitting {
        if route.method == method {
            return Ok((route, parameters));
        }
        methods.push(route.method.as_str());
    }
    if methods.is_empty() {
        return Err(Problem::not_found(format!("there is no route /api/{path}")));
    }
    Err(Problem::new(RefusalKind::MethodNotAllowed, format!("this route takes {}", methods.join(", "))))
}

impl Route {
    pub fn max_body_bytes(&self, limits: &Limits) -> usize {
        match self.path {
            path if path.starts_with("definitions") => MAX_DEFINITIONS_BYTES,
            // Room for the largest message in base64.
            path if path.ends_with("/publish") => limits.max_message_bytes as usize / 3 * 4 + MAX_BODY_BYTES,
            // A page ends with the message that fills it.
            path if path.starts_with("leveret/backup/") => {
                limits.max_message_bytes as usize + 8 * MAX_BODY_BYTES
            }
            _ => MAX_BODY_BYTES,
        }
    }

    pub fn answers_with_messages(&self) -> bool {
        matches!(
            (self.method.as_str(), self.path),
            ("POST", "queues/{vhost}/{queue}/get")
                | ("GET", "leveret/queues/{vhost}/{queue}/messages" | "leveret/backup/{vhost}/{queue}")
        )
    }

    fn fit(&self, segments: &[Name]) -> Option<Parameters> {
        let (mut parameters, mut segments) = (Vec::new(), segments.iter());
        for part in self.path.split('/') {
            let segment = segments.next()?;
            match part.strip_prefix('{').and_then(|part| part.strip_suffix('}')) {
                // The default exchange has no name, so a path gives it one.
                Some(name @ ("exchange" | "destination")) if &**segment == "amq.default" => {
                    parameters.push((name, Name::default()));
                }
                Some(name) => parameters.push((name, segment.clone())),
                None if part == &**segment => {}
                None => return None,
            }
        }
        segments.next().is_none().then_some(parameters)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The outside tests try each documented row as each kind of user.
    #[test]
    fn the_documentation_has_a_row_for_each_route_and_for_no_other() {
        let mut documented = BTreeSet::new();
        for row in
            include_str!("../../../../docs/http-routes.md").lines().filter(|line| line.starts_with("| `/"))
        {
            let cells: Vec<_> = row.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
            documented
                .extend(cells[2].split(", ").map(|method| format!("{method} {} {}", cells[1], cells[3])));
        }
        let served =
            ROUTES.iter().map(|route| format!("{} /{} {}", route.method, route.path, route.role.tag()));
        let served = BTreeSet::from_iter(served);
        assert_eq!(Vec::from_iter(served.symmetric_difference(&documented)), Vec::<&String>::new());
    }
}
