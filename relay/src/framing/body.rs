//! Finds the end of an HTTP/1.1 body.

use super::output::{Lost, take};

/// Keeps a chunk's size within 60 bits.
const MOST_DIGITS: u8 = 15;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Body {
    #[default]
    Ended,
    /// This many bytes are left, and at least one.
    Sized(u64),
    Chunked(Chunk),
    UntilClose,
}

/// What the next byte of a chunked body is. Only CRLF ends a line, since servers differ about a lone CR or LF.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chunk {
    Size { size: u64, digits: u8 },
    Extension { size: u64 },
    LfAfterSize { size: u64 },
    Data { left: u64 },
    CrAfterData,
    LfAfterData,
    Trailer { is_empty: bool },
    LfAfterTrailer { is_empty: bool },
}

impl Body {
    pub const CHUNKED: Self = Self::Chunked(Chunk::Size { size: 0, digits: 0 });

    pub fn sized(bytes: u64) -> Self {
        if bytes == 0 { Self::Ended } else { Self::Sized(bytes) }
    }

    pub fn opaque_bytes(self) -> u64 {
        match self {
            Self::Sized(left) | Self::Chunked(Chunk::Data { left }) => left,
            Self::UntilClose => u64::MAX,
            Self::Ended | Self::Chunked(_) => 0,
        }
    }

    /// Returns how many of the bytes it has taken.
    pub fn follow(&mut self, bytes: &[u8]) -> Result<usize, Lost> {
        let (next, count) = match *self {
            Self::Ended => (Self::Ended, 0),
            Self::UntilClose => (Self::UntilClose, bytes.len()),
            Self::Sized(mut left) => {
                let count = take(bytes, &mut left).len();
                (Self::sized(left), count)
            }
            Self::Chunked(Chunk::Data { mut left }) => {
                let count = take(bytes, &mut left).len();
                (Self::Chunked(if left == 0 { Chunk::CrAfterData } else { Chunk::Data { left } }), count)
            }
            Self::Chunked(chunk) => (chunk.after(bytes[0])?.map_or(Self::Ended, Self::Chunked), 1),
        };
        *self = next;
        Ok(count)
    }
}

impl Chunk {
    /// `None` at the end of the body.
    fn after(self, byte: u8) -> Result<Option<Self>, Lost> {
        Ok(Some(match (self, byte) {
            (Self::Size { size, digits: digits @ ..MOST_DIGITS }, _)
                if let Some(digit) = char::from(byte).to_digit(16) =>
            {
                Self::Size { size: size << 4 | u64::from(digit), digits: digits + 1 }
            }
            (Self::Size { size, digits: 1.. } | Self::Extension { size }, b'\r') => Self::LfAfterSize { size },
            (Self::Size { size, digits: 1.. }, b';') => Self::Extension { size },
            (Self::LfAfterSize { size: 0 } | Self::LfAfterTrailer { is_empty: false }, b'\n') => {
                Self::Trailer { is_empty: true }
            }
            (Self::LfAfterSize { size }, b'\n') => Self::Data { left: size },
            (Self::CrAfterData, b'\r') => Self::LfAfterData,
            (Self::LfAfterData, b'\n') => Self::Size { size: 0, digits: 0 },
            (Self::LfAfterTrailer { is_empty: true }, b'\n') => return Ok(None),
            (Self::Trailer { is_empty }, b'\r') => Self::LfAfterTrailer { is_empty },
            (_, b'\n') => return Err(Lost),
            (Self::Extension { .. }, _) => self,
            (Self::Trailer { .. }, _) => Self::Trailer { is_empty: false },
            _ => return Err(Lost),
        }))
    }
}
