//! Pushbuffers: runs of methods, each behind a header.

use crate::{Layout, Shifted};

choices! {
    /// Where a method goes. The copy engine's number is fixed by the hardware.
    Subchannel { Host = 0, Compute = 1, Copy = 4 }
}

choices! {
    /// `NVC56F_DMA_SEC_OP`
    Addressing { Incrementing = 1 }
}

layout! {
    /// `NVC56F_DMA_INCR`
    Header[1] {
        11:0 offset: Shifted<2>,
        15:13 subchannel: Subchannel,
        28:16 count: u32,
        31:29 addressing: Addressing,
    }
}

pub trait Method: Layout {
    const SUBCHANNEL: Subchannel;
    const OFFSET: u64;

    #[inline]
    fn append_to(&self, pushbuffer: &mut impl for<'a> Extend<&'a u32>) {
        let words = self.encode();
        let header = Header {
            offset: Shifted(Self::OFFSET),
            subchannel: Self::SUBCHANNEL,
            count: words.as_ref().len() as u32,
            addressing: Addressing::Incrementing,
        };
        pushbuffer.extend(&header.encode());
        pushbuffer.extend(words.as_ref());
    }
}

/// A header and its data, read back from a pushbuffer.
#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    pub header: Header,
    pub data: &'a [u32],
}

impl<'a> Run<'a> {
    /// The first run and the words after it; `None` if the pushbuffer is empty or malformed.
    pub fn split(pushbuffer: &'a [u32]) -> Option<(Self, &'a [u32])> {
        let (header, rest) = pushbuffer.split_at_checked(1)?;
        let header = Header::decode(header)?;
        let (data, rest) = rest.split_at_checked(header.count as usize)?;
        Some((Self { header, data }, rest))
    }

    pub fn decode<M: Method>(&self) -> Option<M> {
        let matches = self.header.subchannel == M::SUBCHANNEL && self.header.offset.0 == M::OFFSET;
        M::decode(self.data).filter(|_| matches)
    }
}
