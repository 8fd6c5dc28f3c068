//! Pushbuffers: runs of methods, each behind a header.

use crate::{Layout, Shifted};

definitions! {
    "NVC56F_";

    /// Where a method goes. The front end takes its own methods from any subchannel.
    choices Subchannel("NVA06F_SUBCHANNEL_") {
        Host = 0 "",
        Compute = 1 "COMPUTE",
        Copy = 4 "COPY_ENGINE",
    }

    choices Addressing("DMA_SEC_OP_") {
        Incrementing = 1 "INC_METHOD",
    }

    layout Header(1) {
        11:0 offset: Shifted<2> = "DMA_INCR_ADDRESS",
        15:13 subchannel: Subchannel = "DMA_INCR_SUBCHANNEL",
        28:16 count: u32 = "DMA_INCR_COUNT",
        31:29 addressing: Addressing = "DMA_SEC_OP",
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
