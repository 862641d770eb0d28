//! Finds a single flipped bit in a frame, from how its checksum is off.

use crate::Position;
use crate::frame::{CHECKSUM_BYTES, HEADER_BYTES, Header, Salt};

/// CRC-32's, reflected.
const POLYNOMIAL: u32 = 0xedb8_8320;

/// The bit, counted from the lowest of the first byte, whose flip makes all of `frame` one valid frame,
/// and that frame's header.
pub(super) fn flipped_bit(frame: &[u8], salt: Salt, start: Position) -> Option<(usize, Header)> {
    let (encoded, payload) = frame.split_first_chunk::<HEADER_BYTES>()?;
    let crc = crc32fast::hash(payload);
    let fitting =
        |encoded: &[u8]| Header::peek(encoded).filter(|header| header.len as usize == payload.len());
    let in_header = (0..8 * HEADER_BYTES).find_map(|bit| {
        let mut tried = *encoded;
        tried[bit / 8] ^= 1 << (bit % 8);
        fitting(&tried).filter(|header| header.encode(salt, start, crc) == tried).map(|header| (bit, header))
    });
    in_header.or_else(|| {
        let header = fitting(encoded)?;
        let checksum =
            |encoded: &[u8]| encoded.first_chunk::<CHECKSUM_BYTES>().copied().map(u32::from_le_bytes);
        let off_by = checksum(encoded)? ^ checksum(&header.encode(salt, start, crc))?;
        // A CRC is linear, so what a flip does to it depends only on how many bits follow.
        let mut effect = 1;
        let bit = (8 * HEADER_BYTES..8 * frame.len()).rev().find(|_| {
            effect = (effect >> 1) ^ ((effect & 1) * POLYNOMIAL);
            effect == off_by
        })?;
        Some((bit, header))
    })
}
