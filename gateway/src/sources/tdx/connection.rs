//! One connection to a TDX server, and the frames on it.

use std::{
    io::{self, Read, Write},
    net::{TcpStream, ToSocketAddrs},
    time::{Duration, Instant},
};

use flate2::read::ZlibDecoder;

use crate::sources::error::SourceError;

const TIMEOUT: Duration = Duration::from_secs(3);
const MAGIC: [u8; 4] = [0xb1, 0xcb, 0x74, 0x00];

pub(super) struct Connection {
    stream: TcpStream,
    requests: u32,
    deadline: Instant,
}

fn unreachable(error: io::Error) -> SourceError {
    SourceError::Unreachable(error.to_string())
}

impl Connection {
    pub(super) fn open(server: &str) -> Result<Self, SourceError> {
        let address = server.to_socket_addrs().map_err(unreachable)?.next();
        let address = address.ok_or_else(|| SourceError::Unreachable(format!("{server} has no address")))?;
        let stream = TcpStream::connect_timeout(&address, TIMEOUT).map_err(unreachable)?;
        stream.set_nodelay(true).and_then(|()| stream.set_write_timeout(Some(TIMEOUT))).map_err(unreachable)?;
        Ok(Self { stream, requests: 0, deadline: Instant::now() })
    }

    /// Returns the body of the reply.
    pub(super) fn ask(&mut self, command: u16, body: &[u8]) -> Result<Vec<u8>, SourceError> {
        self.requests = self.requests.wrapping_add(1);
        self.stream.write_all(&request_frame(self.requests, command, body)).map_err(unreachable)?;
        self.deadline = Instant::now() + TIMEOUT;
        match read_frame(self)? {
            (answered, body) if answered == command => Ok(body),
            _ => Err(SourceError::garbled("it answers another request")),
        }
    }
}

/// The whole reply has one deadline, so a server that sends a byte now and then holds nothing up.
impl Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero());
        self.stream.set_read_timeout(Some(left.ok_or(io::ErrorKind::TimedOut)?))?;
        self.stream.read(buffer)
    }
}

pub(in crate::sources) fn request_frame(id: u32, command: u16, body: &[u8]) -> Vec<u8> {
    let length = (body.len() as u16 + 2).to_le_bytes();
    [&[0x0c][..], &id.to_le_bytes(), &[0x01], &length, &length, &command.to_le_bytes(), body].concat()
}

/// Returns the command that a reply answers, and its body. The form itself limits a body to 64 KiB.
pub fn read_frame(source: &mut impl Read) -> Result<(u16, Vec<u8>), SourceError> {
    let mut head = [0; 16];
    source.read_exact(&mut head).map_err(unreachable)?;
    if head[..4] != MAGIC {
        return Err(SourceError::garbled("it is not in TDX's form"));
    }
    let [command, sent_length, plain_length] = [10, 12, 14].map(|at| u16::from_le_bytes([head[at], head[at + 1]]));
    let mut sent = vec![0; sent_length.into()];
    source.read_exact(&mut sent).map_err(unreachable)?;
    if sent_length == plain_length {
        return Ok((command, sent));
    }
    let mut body = Vec::new();
    ZlibDecoder::new(&sent[..])
        .take(u64::from(plain_length) + 1)
        .read_to_end(&mut body)
        .map_err(SourceError::garbled)?;
    if body.len() != usize::from(plain_length) {
        return Err(SourceError::garbled("it is not as long as it says"));
    }
    Ok((command, body))
}
