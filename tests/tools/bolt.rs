//! Writes a small bbolt file, which is what Trivy's database is. All buckets stand inline in one page.

use serde_json::Value;

const PAGE: usize = 1 << 16;
const LEAF: u16 = 2;
const META: u16 = 4;
const FREE_LIST: u16 = 16;

/// Each object is a bucket, and each string a value.
pub fn file(buckets: &Value) -> Vec<u8> {
    let pages = [meta(0), meta(1), header(2, FREE_LIST, 0), leaf(3, buckets)];
    let padded = |mut page: Vec<u8>| {
        page.resize(PAGE, 0);
        page
    };
    pages.into_iter().flat_map(padded).collect()
}

fn header(page: u64, kind: u16, count: usize) -> Vec<u8> {
    [&page.to_le_bytes()[..], &kind.to_le_bytes(), &(count as u16).to_le_bytes(), &[0; 4]].concat()
}

fn meta(page: u64) -> Vec<u8> {
    let (magic, version, flags) = (0xED0C_DAED_u32, 2, 0);
    let (root, sequence, free_list, pages, transaction) = (3, 0, 2, 4, page);
    let fields = [
        [magic, version, PAGE as u32, flags].map(u32::to_le_bytes).concat(),
        [root, sequence, free_list, pages, transaction].map(u64::to_le_bytes).concat(),
    ]
    .concat();
    let fnv = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    let checksum = fields.iter().fold(0xcbf2_9ce4_8422_2325, fnv);
    [header(page, META, 0), fields, checksum.to_le_bytes().to_vec()].concat()
}

fn leaf(page: u64, bucket: &Value) -> Vec<u8> {
    let mut entries: Vec<_> = bucket.as_object().unwrap().iter().collect();
    entries.sort_by_key(|(key, _)| *key);
    let (mut page, mut data) = (header(page, LEAF, entries.len()), Vec::new());
    for (index, (key, content)) in entries.iter().enumerate() {
        let value = content.as_str().map_or_else(|| [vec![0; 16], leaf(0, content)].concat(), Vec::from);
        let distance = 16 * (entries.len() - index) + data.len();
        let element = [usize::from(content.is_object()), distance, key.len(), value.len()];
        page.extend(element.iter().flat_map(|number| (*number as u32).to_le_bytes()));
        data.extend([key.as_bytes(), &value].concat());
    }
    [page, data].concat()
}
