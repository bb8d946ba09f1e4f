//! Where the framing puts what is to be passed on.

/// The framing cannot follow the connection any further.
#[derive(Debug, PartialEq, Eq)]
pub struct Lost;

/// While the Pod runs there is no buffer: nothing is changed, so the bytes that came in are passed on without a copy.
pub struct Output<'a>(Option<&'a mut Vec<u8>>);

impl<'a> Output<'a> {
    pub fn new(buffer: Option<&'a mut Vec<u8>>) -> Self {
        Self(buffer)
    }

    /// Whether bytes may be held back, changed or added.
    pub fn can_edit(&self) -> bool {
        self.0.is_some()
    }

    /// Returns their number.
    pub fn pass(&mut self, bytes: &[u8]) -> usize {
        if let Some(buffer) = &mut self.0 {
            buffer.extend_from_slice(bytes);
        }
        bytes.len()
    }
}

/// As much of `bytes` as is `left`, which is lowered by that.
pub fn take<'a>(bytes: &'a [u8], left: &mut u64) -> &'a [u8] {
    let part = &bytes[..usize::try_from(*left).map_or(bytes.len(), |left| left.min(bytes.len()))];
    *left -= part.len() as u64;
    part
}
