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
    /// Its Event is a warning.
    pub warns: bool,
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
    /// A person asked the operator to keep off.
    Paused,
}

impl State {
    pub const ALL: [Self; 4] = [Self::Ready, Self::Reconciling, Self::Stalled, Self::Paused];

    /// The type of the condition that is true in this state.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "Ready",
            Self::Reconciling => "Reconciling",
            Self::Stalled => "Stalled",
            Self::Paused => "Paused",
        }
    }
}

impl Verdict {
    pub fn ready(reason: &'static str, message: impl Into<String>) -> Self {
        Self { state: State::Ready, reason, message: message.into(), warns: false, again_in: None }
    }

    /// Ready, but likely not as its author meant it.
    pub fn warning(reason: &'static str, message: impl Into<String>) -> Self {
        Self { warns: true, ..Self::ready(reason, message) }
    }

    pub fn waiting(reason: &'static str, message: impl Into<String>) -> Self {
        Self { state: State::Reconciling, ..Self::ready(reason, message) }
    }

    pub fn stalled(reason: &'static str, message: impl Into<String>) -> Self {
        Self { state: State::Stalled, ..Self::warning(reason, message) }
    }

    pub fn paused() -> Self {
        let message =
            format!("nothing is done while it has the annotation {}", leveret_crds::PAUSED_ANNOTATION);
        Self { state: State::Paused, ..Self::ready("Paused", message) }
    }

    /// The next pass comes after `delay` at the latest.
    pub fn again_in(self, delay: Duration) -> Self {
        Self { again_in: Some(self.again_in.map_or(delay, |sooner| sooner.min(delay))), ..self }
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
        if let leveret_api::Error::Name(_) = error {
            return Self::stalled("Invalid", error.to_string());
        }
        let leveret_api::Error::Refused(refusal) = error else {
            return Self::waiting("BrokerError", with_causes(error)).retry();
        };
        match refusal.error {
            RefusalKind::BadRequest => Self::stalled("Invalid", refusal.reason),
            RefusalKind::PreconditionFailed => Self::stalled("Refused", refusal.reason).retry(),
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
