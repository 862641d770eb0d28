//! Adds a header to a message on its way out.

use leveret_amqp::{DecodeError, FieldTable, FieldValue, Properties, TableRef};
use leveret_queue::Message;

/// Every message from a stream is stamped, so the buffers are kept.
#[derive(Default)]
pub struct Stamper {
    headers: Vec<u8>,
    properties: Vec<u8>,
}

impl Stamper {
    /// The message's properties with this header, in place of any that its publisher gave.
    pub fn stamp(&mut self, message: &Message<'_>, name: &str, number: u64) -> Result<&[u8], DecodeError> {
        let mut properties = Properties::parse(message.properties)?;
        let given = properties.headers.unwrap_or_default();
        self.headers.clear();
        if given.get(name.as_bytes()).is_some() {
            let mut others = FieldTable::from(given);
            others.remove(name.as_bytes());
            self.headers = others.to_bytes();
        } else {
            self.headers.extend_from_slice(given.as_bytes());
        }
        self.headers.push(name.len() as u8);
        self.headers.extend_from_slice(name.as_bytes());
        FieldValue::Long(number as i64).encode(&mut self.headers);
        properties.headers = Some(TableRef::parse(&self.headers)?);
        self.properties.clear();
        properties.encode(&mut self.properties);
        Ok(&self.properties)
    }
}
