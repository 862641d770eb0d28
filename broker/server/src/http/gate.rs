//! What every request passes before its handler runs.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{ConnectInfo, State};
use axum::http::header::X_CONTENT_TYPE_OPTIONS;
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_LENGTH, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use leveret_api::RefusalKind;
use leveret_catalog::User;
use tokio::sync::OwnedSemaphorePermit;

use super::listener::PATIENCE;
use super::{Answer, Problem, Request, routes};
use crate::access::Denial;
use crate::broker::Broker;

/// Filters and columns are applied to every row of a list.
const MAX_QUERY_BYTES: usize = 2048;
const SMALL_BODY_BYTES: u64 = 64 << 10;

pub async fn handle(State(broker): State<Arc<Broker>>, request: axum::extract::Request) -> Response {
    let is_anonymous = !request.headers().contains_key(AUTHORIZATION);
    let mut response = admit(broker, request).await.into_response();
    if is_anonymous && response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"Leveret\""));
    }
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

async fn admit(broker: Arc<Broker>, request: axum::extract::Request) -> Answer {
    let (head, body) = request.into_parts();
    let Some(path) = head.uri.path().strip_prefix("/api/") else {
        return Err(Problem::not_found("there is no such page; the API lies under /api/"));
    };
    if !head.method.is_safe() && is_cross_site(&head.headers) {
        return Err(Problem::new(RefusalKind::CrossSite, "a page of another site may not change the broker"));
    }
    let user = log_in(&broker, &head).await?;
    let view = broker.node.view();
    let (route, parameters) = routes::find(&head.method, path)?;
    if !route.role.is_held_by(&user) {
        let reason = format!("this needs the tag '{}', which user '{}' lacks", route.role.tag(), user.name);
        return Err(Problem::not_authorized(reason));
    }
    let query = head.uri.query().unwrap_or_default();
    if query.len() > MAX_QUERY_BYTES {
        return Err(Problem::bad_request(format!("the query may have {MAX_QUERY_BYTES} bytes at most")));
    }
    let query = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    let mut request =
        Request { broker, view, user, headers: head.headers, parameters, query, body: Bytes::new() };
    if let Some(vhost) = request.optional("vhost") {
        request.check_vhost(vhost)?;
    }
    let max_bytes = route.max_body_bytes(&request.broker.limits);
    let is_small =
        body.size_hint().upper().is_some_and(|bytes| bytes <= SMALL_BODY_BYTES || bytes > max_bytes as u64);
    let mut turn = if is_small { None } else { Some(await_turn(&request.broker).await?) };
    request.body = read_body(body, &request.headers, max_bytes).await?;
    if turn.is_none() && route.answers_with_messages() {
        turn = Some(await_turn(&request.broker).await?);
    }
    // In a task of its own, a change of several steps is finished even if the caller hangs up.
    let handling = tokio::spawn(async move {
        let response = (route.handler)(request).await?;
        let is_large = response.body().size_hint().lower() > SMALL_BODY_BYTES;
        match turn {
            Some(turn) if is_large && route.answers_with_messages() => Ok(keeping_turn(response, turn).await),
            _ => Ok(response),
        }
    });
    handling.await.map_err(|error| Problem::new(RefusalKind::Internal, error.to_string()))?
}

/// The turn ends when the body's memory is freed, which is once the socket has taken all of it.
async fn keeping_turn(response: Response, turn: OwnedSemaphorePermit) -> Response {
    struct Held {
        bytes: Bytes,
        _turn: OwnedSemaphorePermit,
    }
    impl AsRef<[u8]> for Held {
        fn as_ref(&self) -> &[u8] {
            &self.bytes
        }
    }
    let (head, body) = response.into_parts();
    let bytes = axum::body::to_bytes(body, usize::MAX).await.expect("the body is in memory");
    Response::from_parts(head, Bytes::from_owner(Held { bytes, _turn: turn }).into())
}

async fn await_turn(broker: &Broker) -> Result<OwnedSemaphorePermit, Problem> {
    let turn = tokio::time::timeout(PATIENCE, broker.room.large_requests.clone().acquire_owned())
        .await
        .ok()
        .and_then(Result::ok);
    turn.ok_or_else(|| Problem::unavailable("too many large requests are under way"))
}

async fn log_in(broker: &Broker, head: &Parts) -> Result<Arc<User>, Problem> {
    let Some((user, password)) = credentials(&head.headers) else {
        return Err(Problem::not_authorized("this needs basic authentication"));
    };
    let nowhere = Ipv4Addr::UNSPECIFIED.into();
    let address = head.extensions.get::<ConnectInfo<SocketAddr>>().map_or(nowhere, |peer| peer.ip());
    // Any site can point a name of its own at loopback, so a request under a name counts as remote.
    let peer = if names_an_address(&head.headers) { address } else { nowhere };
    let check = || broker.access.login(&broker.node.view().topology, &user, &password, peer);
    broker.access.attempts.make(address, &user, &password, check).await.map_err(|denial| match denial {
        Denial::Wrong => Problem::not_authorized(format!("{denial} (guest is let in only at localhost)")),
        Denial::TooMany => Problem::new(RefusalKind::TooManyAttempts, denial.to_string()),
    })
}

fn credentials(headers: &HeaderMap) -> Option<(String, Vec<u8>)> {
    let (scheme, encoded) = text(headers, AUTHORIZATION.as_str())?.split_once(' ')?;
    let decoded =
        BASE64_STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let colon = decoded.iter().position(|&byte| byte == b':')?;
    Some((str::from_utf8(&decoded[..colon]).ok()?.to_owned(), decoded[colon + 1..].to_vec()))
}

fn names_an_address(headers: &HeaderMap) -> bool {
    let Some(host) = text(headers, HOST.as_str()) else { return true };
    host.parse::<Authority>().is_ok_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok()
    })
}

/// A browser adds credentials that it has cached to any site's request, but also says who made it.
fn is_cross_site(headers: &HeaderMap) -> bool {
    match (text(headers, "sec-fetch-site"), text(headers, ORIGIN.as_str())) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin.split_once("://").is_none_or(|(_, host)| Some(host) != text(headers, HOST.as_str()))
        }
        (None, None) => false,
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

async fn read_body(body: Body, headers: &HeaderMap, max_bytes: usize) -> Result<Bytes, Problem> {
    let too_large =
        || Problem::new(RefusalKind::TooLarge, format!("the body may have {max_bytes} bytes at most"));
    if text(headers, CONTENT_LENGTH.as_str()).and_then(|length| length.parse().ok()) > Some(max_bytes) {
        return Err(too_large());
    }
    match tokio::time::timeout(PATIENCE, axum::body::to_bytes(body, max_bytes)).await {
        // The other cause of an error is that the caller has gone.
        Ok(read) => read.map_err(|_| too_large()),
        Err(_) => Err(Problem::bad_request(format!("the body did not arrive within {PATIENCE:?}"))),
    }
}
