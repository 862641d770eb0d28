use leveret_amqp::method::{ChannelClose, ConnectionClose};
use leveret_amqp::{DecodeError, MethodId, ReplyCode};
use leveret_catalog::Refusal;

const MAX_TEXT_BYTES: usize = 255;

/// Why a channel or a connection is closed. The code says which.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{} - {text}", code.name())]
pub struct Exception {
    pub code: ReplyCode,
    pub text: String,
}

pub(super) type Result<T = ()> = std::result::Result<T, Exception>;

impl Exception {
    #[cold]
    pub(super) fn new(code: ReplyCode, text: impl ToString) -> Self {
        Self { code, text: text.to_string() }
    }

    pub(super) fn precondition(text: impl ToString) -> Self {
        Self::new(ReplyCode::PreconditionFailed, text)
    }

    pub(super) fn not_implemented(text: impl ToString) -> Self {
        Self::new(ReplyCode::NotImplemented, text)
    }

    pub(super) fn not_allowed(text: impl ToString) -> Self {
        Self::new(ReplyCode::NotAllowed, text)
    }

    pub(super) fn forced(text: impl ToString) -> Self {
        Self::new(ReplyCode::ConnectionForced, text)
    }

    pub(super) fn out_of_room(error: std::io::Error) -> Self {
        Self::new(
            ReplyCode::ResourceError,
            format!("the node is short of memory, and cannot use its disk instead: {error}"),
        )
    }

    /// Appends the method that closes `channel`, or with zero the connection.
    pub(super) fn encode(&self, channel: u16, cause: MethodId, out: &mut Vec<u8>) {
        let text = self.reply_text();
        let (reply_code, reply_text) = (self.code.code(), text.as_bytes());
        let MethodId { class: class_id, method: method_id } = cause;
        match channel {
            0 => ConnectionClose { reply_code, reply_text, class_id, method_id }.encode(0, out),
            _ => ChannelClose { reply_code, reply_text, class_id, method_id }.encode(channel, out),
        }
    }

    /// Clients decode the text, so it is never cut inside a character.
    fn reply_text(&self) -> String {
        let mut text = self.to_string();
        if text.len() > MAX_TEXT_BYTES {
            text.replace_range(text.floor_char_boundary(MAX_TEXT_BYTES - 3).., "...");
        }
        text
    }
}

impl From<Refusal> for Exception {
    fn from(refusal: Refusal) -> Self {
        Self { code: refusal.code(), text: refusal.text }
    }
}

impl From<DecodeError> for Exception {
    fn from(error: DecodeError) -> Self {
        Self::new(ReplyCode::FrameError, error)
    }
}

impl From<leveret_cluster::Error> for Exception {
    fn from(error: leveret_cluster::Error) -> Self {
        match error {
            leveret_cluster::Error::Refused(refusal) => refusal.into(),
            leveret_cluster::Error::Queue(_) => Self::precondition(error),
            leveret_cluster::Error::Unavailable(why) => Self::new(ReplyCode::InternalError, why),
        }
    }
}

/// The name of a queue, an exchange or a vhost.
pub(super) fn utf8(name: &[u8]) -> Result<&str> {
    str::from_utf8(name)
        .map_err(|_| Exception::precondition(format!("the name '{}' is not UTF-8", name.escape_ascii())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_is_cut_between_characters() {
        for padding in ["", "x", "xx"] {
            let text = Exception::precondition(padding.to_owned() + &"語".repeat(100)).reply_text();
            assert!(text.len() <= MAX_TEXT_BYTES && text.ends_with("語..."), "{text}");
        }
    }
}
