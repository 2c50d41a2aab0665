//! The one binary encoding, for stored values and for messages to and from a child.

use bincode::error::DecodeError;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Keeps a forged length prefix from turning into a huge allocation.
const LARGEST_VALUE: usize = 512 << 20;

pub fn encode<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, bincode::config::standard()).expect("model types always encode")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, DecodeError> {
    let config = bincode::config::standard().with_limit::<LARGEST_VALUE>();
    match bincode::serde::borrow_decode_from_slice(bytes, config)? {
        (value, used) if used == bytes.len() => Ok(value),
        _ => Err(DecodeError::Other("bytes are left over after the value")),
    }
}
