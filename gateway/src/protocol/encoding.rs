//! The two encodings of a frame, and the limits that both sides of the protocol keep to.

use serde::{Serialize, de::DeserializeOwned};
use tokio_tungstenite::tungstenite::{Message, protocol::WebSocketConfig};

pub(crate) const PROTOCOL_VERSION: u32 = 1;
/// A whole market's snapshots are about 3 MiB as JSON.
pub(crate) const MAX_FRAME_BYTES: usize = 16 << 20;
/// The library zeroes so much before each read, even for a frame of one quote. Its default is eight times this.
const READ_BYTES: usize = 16 << 10;
pub const MAX_SKEW_MS: u64 = 5000;

pub(crate) fn socket_limits() -> WebSocketConfig {
    let config = WebSocketConfig::default().read_buffer_size(READ_BYTES);
    config.max_message_size(Some(MAX_FRAME_BYTES)).max_frame_size(Some(MAX_FRAME_BYTES))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Protobuf,
    Json,
}

impl Encoding {
    /// Returns `None` for WebSocket's own control messages.
    pub(crate) fn of(message: &Message) -> Option<Self> {
        match message {
            Message::Binary(_) => Some(Self::Protobuf),
            Message::Text(_) => Some(Self::Json),
            _ => None,
        }
    }

    pub fn encode(self, frame: &(impl prost::Message + Serialize)) -> Message {
        match self {
            Self::Protobuf => Message::binary(frame.encode_to_vec()),
            Self::Json => Message::text(serde_json::to_string(frame).expect("a frame has only text keys")),
        }
    }

    pub fn decode<T: prost::Message + Default + DeserializeOwned>(self, message: Message) -> Result<T, String> {
        let bytes = message.into_data();
        match self {
            Self::Protobuf => T::decode(bytes).map_err(|error| error.to_string()),
            Self::Json => serde_json::from_slice(&bytes).map_err(|error| format!("not a valid JSON frame: {error}")),
        }
    }
}
