//! The primitive types. Each `take` advances its input, and gives `None` if that is too short.

/// A type with one encoding.
pub(crate) trait Wire<'a>: Sized {
    fn take(input: &mut &'a [u8]) -> Option<Self>;
    fn put(self, out: &mut Vec<u8>);
}

macro_rules! big_endian {
    ($($int:ty)*) => {$(
        impl Wire<'_> for $int {
            #[inline]
            fn take(input: &mut &[u8]) -> Option<Self> {
                let (bytes, rest) = input.split_first_chunk()?;
                *input = rest;
                Some(Self::from_be_bytes(*bytes))
            }

            #[inline]
            fn put(self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_be_bytes());
            }
        }
    )*};
}
big_endian!(u8 i8 u16 i16 u32 i32 u64 i64);

#[inline]
pub(crate) fn take_short<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u8::take(input)?;
    input.split_off(..usize::from(length))
}

#[inline]
pub(crate) fn take_long<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::take(input)?;
    input.split_off(..length as usize)
}

/// Writes at most 255 bytes, so that the frame is well formed whatever it is given.
#[inline]
pub(crate) fn put_short(bytes: &[u8], out: &mut Vec<u8>) {
    let length = u8::try_from(bytes.len()).unwrap_or(u8::MAX);
    out.push(length);
    out.extend_from_slice(&bytes[..usize::from(length)]);
}

#[inline]
pub(crate) fn put_long(bytes: &[u8], out: &mut Vec<u8>) {
    put_sized(out, |out| out.extend_from_slice(bytes));
}

/// Writes whatever `content` writes, after its length in four bytes.
#[inline]
pub(crate) fn put_sized(out: &mut Vec<u8>, content: impl FnOnce(&mut Vec<u8>)) {
    0u32.put(out);
    fill_sized(out, content);
}

/// Like [`put_sized`], where `out` already ends in the four bytes.
#[inline(always)]
pub(crate) fn fill_sized(out: &mut Vec<u8>, content: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    content(out);
    let length = u32::try_from(out.len() - start).expect("a field or frame is under 4 GiB");
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
}
