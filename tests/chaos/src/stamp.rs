//! A message's body says which message it is, and shows any damage.

/// The lane's name and the number, repeated. A few bodies are long, so that logs roll over.
pub fn body(lane: &str, number: usize) -> Vec<u8> {
    let repeats = if number % 251 == 250 { 12_000 } else { 1 + number % 61 };
    [&(number as u64).to_be_bytes(), lane.as_bytes()].concat().repeat(repeats)
}

pub fn number(lane: &str, received: &[u8]) -> Option<usize> {
    let number = u64::from_be_bytes(*received.first_chunk()?) as usize;
    (received == body(lane, number)).then_some(number)
}
