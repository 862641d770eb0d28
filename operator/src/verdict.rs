//! How a pass ended, and why.

use std::time::Duration;

use leveret_api::RefusalKind;

/// After a failure that no change will announce the end of.
const RETRY_AFTER: Duration = Duration::from_secs(3);

/// A step of a pass either yields its result or ends the pass with a verdict.
pub type Step<T> = Result<T, Verdict>;

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub state: State,
    pub reason: &'static str,
    pub message: String,
    /// Without it, only a change brings the next pass.
    pub again_in: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Ready,
    /// It will get there with no one's help.
    Reconciling,
    /// A person must act.
    Stalled,
}

impl State {
    pub const ALL: [Self; 3] = [Self::Ready, Self::Reconciling, Self::Stalled];

    /// The type of the condition that is true in this state.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "Ready",
            Self::Reconciling => "Reconciling",
            Self::Stalled => "Stalled",
        }
    }
}

impl Verdict {
    pub fn ready(reason: &'static str, message: impl Into<String>) -> Self {
        Self { state: State::Ready, reason, message: message.into(), again_in: None }
    }

    pub fn waiting(reason: &'static str, message: impl Into<String>) -> Self {
        Self { state: State::Reconciling, ..Self::ready(reason, message) }
    }

    pub fn stalled(reason: &'static str, message: impl Into<String>) -> Self {
        Self { state: State::Stalled, ..Self::ready(reason, message) }
    }

    pub fn again_in(self, delay: Duration) -> Self {
        Self { again_in: Some(delay), ..self }
    }

    pub fn retry(self) -> Self {
        self.again_in(RETRY_AFTER)
    }
}

impl From<kube::Error> for Verdict {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.is_invalid() => Self::stalled("Invalid", status.message),
            kube::Error::Api(status) => Self::waiting("KubernetesError", status.message).retry(),
            error => Self::waiting("KubernetesError", error.to_string()).retry(),
        }
    }
}

impl From<leveret_api::Error> for Verdict {
    fn from(error: leveret_api::Error) -> Self {
        let leveret_api::Error::Refused(refusal) = error else {
            return Self::waiting("BrokerError", with_causes(error)).retry();
        };
        match refusal.error {
            RefusalKind::BadRequest => Self::stalled("Invalid", refusal.reason),
            RefusalKind::Immutable => Self::stalled("Immutable", refusal.reason),
            // The watch tells when what is missing appears.
            RefusalKind::NotFound => Self::waiting("NotFound", refusal.reason),
            _ => Self::waiting("BrokerError", refusal.reason).retry(),
        }
    }
}

pub fn with_causes(error: leveret_api::Error) -> String {
    format!("{:#}", anyhow::Error::new(error))
}
