//! What a handler gives back, and what each error of the broker's parts means in HTTP.

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use leveret_api::{Refusal, RefusalKind};
use leveret_catalog::{Cause, Effect, Outcome};
use serde::Serialize;

pub type Answer = Result<Response, Problem>;

#[derive(Debug)]
pub struct Problem(pub Refusal);

pub fn json(body: &impl Serialize) -> Answer {
    Ok(json_bytes(serde_json::to_vec(body).expect("every key is a string")))
}

pub fn json_bytes(body: Vec<u8>) -> Response {
    ([(CONTENT_TYPE, "application/json")], body).into_response()
}

pub fn done() -> Answer {
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// The answer to a PUT.
pub fn stored(outcome: Outcome) -> Answer {
    if outcome.effect == Effect::Created { Ok(StatusCode::CREATED.into_response()) } else { done() }
}

impl Problem {
    pub fn new(kind: RefusalKind, reason: impl Into<String>) -> Self {
        Self(Refusal::new(kind, reason))
    }

    pub fn bad_request(reason: impl Into<String>) -> Self {
        Self::new(RefusalKind::BadRequest, reason)
    }

    pub fn not_authorized(reason: impl Into<String>) -> Self {
        Self::new(RefusalKind::NotAuthorized, reason)
    }

    pub fn not_found(reason: impl Into<String>) -> Self {
        Self::new(RefusalKind::NotFound, reason)
    }

    pub fn unavailable(reason: impl Into<String>) -> Self {
        Self::new(RefusalKind::Unavailable, reason)
    }

    /// RabbitMQ's routes have no 409: to them a conflict is a bad request.
    pub fn without_conflict(self) -> Self {
        if self.0.error.http_status() == StatusCode::CONFLICT {
            Self::bad_request(self.0.reason)
        } else {
            self
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.0.error.http_status()).expect("each kind has a valid status");
        (status, json(&self.0)).into_response()
    }
}

impl From<leveret_catalog::Refusal> for Problem {
    fn from(refusal: leveret_catalog::Refusal) -> Self {
        let kind = match refusal.cause {
            Cause::NotAllowed | Cause::Forbidden => RefusalKind::NotAuthorized,
            Cause::NotFound => RefusalKind::NotFound,
            Cause::Locked | Cause::Inequivalent => RefusalKind::Immutable,
            Cause::InUse => RefusalKind::InUse,
            Cause::NotOwner => RefusalKind::NotOwner,
            _ => RefusalKind::BadRequest,
        };
        Self::new(kind, refusal.text)
    }
}

impl From<leveret_cluster::Error> for Problem {
    fn from(error: leveret_cluster::Error) -> Self {
        match error {
            leveret_cluster::Error::Refused(refusal) => refusal.into(),
            leveret_cluster::Error::Queue(_) => Self::new(RefusalKind::InUse, error.to_string()),
            leveret_cluster::Error::Unavailable(reason) => Self::unavailable(reason),
        }
    }
}
