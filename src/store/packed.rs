//! Many short byte strings in one buffer, so that a row on its way to the mirror costs no allocation.

/// Records of `FIELDS` byte strings, each after its length.
#[derive(Default)]
pub struct Packed<const FIELDS: usize>(pub Vec<u8>);

impl<const FIELDS: usize> Packed<FIELDS> {
    pub fn push(&mut self, record: [&[u8]; FIELDS]) {
        for field in record {
            self.0.extend_from_slice(&(field.len() as u32).to_le_bytes());
            self.0.extend_from_slice(field);
        }
    }

    pub fn records(&self) -> impl Iterator<Item = [&[u8]; FIELDS]> {
        Self::records_in(&self.0)
    }

    pub fn records_in(mut rest: &[u8]) -> impl Iterator<Item = [&[u8]; FIELDS]> {
        std::iter::from_fn(move || {
            let mut record = [rest; FIELDS];
            for field in &mut record {
                let (length, after) = rest.split_first_chunk()?;
                (*field, rest) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            }
            Some(record)
        })
    }

    pub fn is_whole(bytes: &[u8]) -> bool {
        Self::records_in(bytes).flatten().map(|field| size_of::<u32>() + field.len()).sum::<usize>() == bytes.len()
    }

    pub fn columns(&self) -> [Vec<&[u8]>; FIELDS] {
        std::array::from_fn(|index| self.records().map(|record| record[index]).collect())
    }
}
