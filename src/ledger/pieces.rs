//! The bytes that the next checkpoint will store, of all sessions in one buffer.
//!
//! A buffer for each session would be copied again and again as it grew, and leave holes that the system never gets back.

use crate::facts::codec;

/// Bytes that were added a piece at a time, by where the last piece is. Each piece says where the one before it is.
#[derive(Clone, Copy, Default)]
pub struct Chain(Option<usize>);

impl Chain {
    pub fn is_empty(self) -> bool {
        self.0.is_none()
    }
}

#[derive(Default)]
pub struct Pieces(Vec<u8>);

impl Pieces {
    /// With room for as much as `last` had. Room that is never written takes no memory.
    pub fn after(last: &Self) -> Self {
        Self(Vec::with_capacity(last.0.len() * 3 / 2))
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    pub fn extend(&mut self, chain: Chain, bytes: &[u8]) -> Chain {
        let place = self.0.len();
        codec::append(&mut self.0, &(chain.0, bytes.len()));
        self.0.extend_from_slice(bytes);
        Chain(Some(place))
    }

    pub fn join(&self, chains: &[Chain]) -> postcard::Result<Vec<u8>> {
        let mut pieces = Vec::new();
        for &Chain(mut next) in chains.iter().rev() {
            while let Some(place) = next {
                let ((before, length), rest) = postcard::take_from_bytes(&self.0[place..])?;
                pieces.push(&rest[..length]);
                next = before;
            }
        }
        pieces.reverse();
        Ok(pieces.concat())
    }
}
