//! The first bytes of every body.

pub(crate) const STAMP_BYTES: usize = 16;
const SEQUENCE_BITS: u32 = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    /// The publisher and priority, within which a queue must keep the order.
    pub flow: u16,
    /// How many messages the publisher sent before this one.
    pub sequence: u64,
    /// Since the start of the run, and only if latency is measured.
    pub sent_nanos: u64,
}

impl Stamp {
    #[inline]
    pub fn to_bytes(self) -> [u8; STAMP_BYTES] {
        let identity = u64::from(self.flow) << SEQUENCE_BITS | self.sequence;
        (u128::from(self.sent_nanos) << 64 | u128::from(identity)).to_le_bytes()
    }

    #[inline]
    pub fn of(body: &[u8]) -> Option<Self> {
        let bits = u128::from_le_bytes(*body.first_chunk()?);
        Some(Self {
            flow: (bits >> SEQUENCE_BITS) as u16,
            sequence: bits as u64 & ((1 << SEQUENCE_BITS) - 1),
            sent_nanos: (bits >> 64) as u64,
        })
    }
}
