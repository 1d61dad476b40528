//! The types, the client and the server that are generated from `control.proto`.

#![allow(clippy::all, reason = "generated")]

tonic::include_proto!("qlive.control.v1");
tonic::include_proto!("qlive.control.v1.serde");

impl Health {
    /// Returns `None` if no quote has come today.
    pub fn quote_age_seconds(&self) -> Option<i64> {
        (self.latest_quote_ms != 0).then(|| (self.engine_time_ms - self.latest_quote_ms).max(0) / 1000)
    }
}
