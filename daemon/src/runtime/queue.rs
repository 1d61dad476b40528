use std::sync::{
    Arc,
    atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
};

use crossbeam::channel::{Sender, TrySendError};
use tokio::sync::mpsc;

use super::link::Request;

#[derive(Debug, Default)]
pub(super) struct QueueMeter {
    pub(super) deepest: AtomicU32,
    pub(super) times_full: AtomicU64,
}

/// The sending end of a bounded queue, with its meter.
#[derive(Debug)]
pub(super) struct Queue<T> {
    pub(super) sender: Sender<T>,
    pub(super) meter: Arc<QueueMeter>,
}

impl<T> Clone for Queue<T> {
    fn clone(&self) -> Self {
        Self { sender: self.sender.clone(), meter: Arc::clone(&self.meter) }
    }
}

impl<T> Queue<T> {
    pub(super) fn try_send(&self, item: T) -> Result<(), TrySendError<T>> {
        self.meter.deepest.fetch_max(self.sender.len() as u32, Relaxed);
        self.sender
            .try_send(item)
            .inspect_err(|error| _ = self.meter.times_full.fetch_add(error.is_full().into(), Relaxed))
    }

    /// Waits for room. False if the receiver is gone.
    pub(super) fn send(&self, item: T) -> bool {
        match self.try_send(item) {
            Err(TrySendError::Full(item)) => self.sender.send(item).is_ok(),
            sent => sent.is_ok(),
        }
    }
}

/// The way to the gateway. It never waits: when it is full a request is lost, as it could be on the wire.
#[derive(Debug, Clone)]
pub(super) struct Requests {
    pub(super) sender: mpsc::Sender<Request>,
    pub(super) meter: Arc<QueueMeter>,
}

impl Requests {
    pub(super) fn offer(&self, request: Request) {
        self.meter.deepest.fetch_max((self.sender.max_capacity() - self.sender.capacity()) as u32, Relaxed);
        self.meter.times_full.fetch_add(self.sender.try_send(request).is_err().into(), Relaxed);
    }
}
