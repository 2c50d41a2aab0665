//! Keys are bytes that sort as their values do, so that a prefix or a range is one scan.

use std::ops::Bound;

use crate::model::{Digest, JobId, Lane, Moment, OwnerId, ResultId};

pub trait Key {
    fn write(&self, bytes: &mut Vec<u8>);

    fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes);
        bytes
    }
}

macro_rules! key {
    ($($kind:ty: |$value:pat_param| $encoded:expr;)+) => {$(
        impl Key for $kind {
            fn write(&self, bytes: &mut Vec<u8>) {
                let $value = self;
                bytes.extend($encoded);
            }
        }
    )+};
}

key! {
    (): |()| [0u8; 0];
    bool: |flag| [u8::from(*flag)];
    u64: |number| number.to_be_bytes();
    // No UTF-8 text holds this byte, so no string's key is a prefix of another's.
    String: |text| str::bytes(text).chain([0xff]);
    Digest: |digest| digest.0;
    JobId: |id| id.0.to_be_bytes();
    OwnerId: |id| id.0.to_be_bytes();
    ResultId: |id| id.0.to_be_bytes();
    Moment: |moment| moment.0.to_be_bytes();
    Lane: |lane| [*lane as u8];
}

impl<A: Key> Key for Option<A> {
    fn write(&self, bytes: &mut Vec<u8>) {
        self.is_some().write(bytes);
        self.iter().for_each(|value| value.write(bytes));
    }
}

impl<A: Key, B: Key> Key for (A, B) {
    fn write(&self, bytes: &mut Vec<u8>) {
        self.0.write(bytes);
        self.1.write(bytes);
    }
}

impl<A: Key, B: Key, C: Key> Key for (A, B, C) {
    fn write(&self, bytes: &mut Vec<u8>) {
        self.0.write(bytes);
        self.1.write(bytes);
        self.2.write(bytes);
    }
}

type Bounds<'a> = (Bound<&'a [u8]>, Bound<&'a [u8]>);

/// A range of keys, given by their leading parts.
#[derive(Clone)]
pub struct Span {
    start: Option<Vec<u8>>,
    end: Option<Vec<u8>>,
    pub(super) is_backwards: bool,
    pub(super) skipped: usize,
}

/// The least bytes that sort after all that starts with `prefix`, if there are any.
fn past(prefix: &impl Key) -> Option<Vec<u8>> {
    let mut bytes = prefix.bytes();
    bytes.truncate(bytes.iter().rposition(|byte| *byte < 0xff)? + 1);
    *bytes.last_mut()? += 1;
    Some(bytes)
}

impl Span {
    pub fn all() -> Self {
        Self::under(&())
    }

    pub fn under(prefix: &impl Key) -> Self {
        Self { start: Some(prefix.bytes()), end: past(prefix), is_backwards: false, skipped: 0 }
    }

    /// Leaves out the keys up to and including those that start with `prefix`.
    pub fn after(self, prefix: &impl Key) -> Self {
        Self { start: past(prefix), ..self }
    }

    /// Leaves out the keys after those that start with `prefix`.
    pub fn through(self, prefix: &impl Key) -> Self {
        Self { end: past(prefix), ..self }
    }

    pub fn backwards(self) -> Self {
        Self { is_backwards: true, ..self }
    }

    /// Has `each` and `list` leave out its first rows, without decoding them.
    pub fn skipping(self, skipped: usize) -> Self {
        Self { skipped, ..self }
    }

    /// None if no key can be in it.
    pub(super) fn bounds(&self) -> Option<Bounds<'_>> {
        let start = self.start.as_deref()?;
        match self.end.as_deref() {
            None => Some((Bound::Included(start), Bound::Unbounded)),
            Some(end) => (start < end).then_some((Bound::Included(start), Bound::Excluded(end))),
        }
    }
}
