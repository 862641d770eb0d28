//! Why the broker closed a channel or a connection.

use std::fmt::Debug;

use crate::wait;

#[derive(Debug)]
pub struct Closed {
    pub code: u16,
    pub text: String,
}

impl Closed {
    /// Checks the reply code, and that the text names the cause.
    #[track_caller]
    pub fn assert(&self, code: u16, cause: &str) {
        assert!(
            self.code == code && self.text.contains(cause),
            "expected {code} with {cause:?}, got {self:?}"
        );
    }
}

impl From<lapin::Error> for Closed {
    #[track_caller]
    fn from(error: lapin::Error) -> Self {
        let lapin::ErrorKind::ProtocolError(close) = error.kind() else { panic!("not a close: {error:?}") };
        Self { code: close.get_id(), text: close.get_message().to_string() }
    }
}

/// The close that a call must have ended in.
#[track_caller]
pub fn refusal<T: Debug>(call: impl Future<Output = lapin::Result<T>>) -> Closed {
    Closed::from(wait(call).expect_err("the broker should refuse this"))
}
