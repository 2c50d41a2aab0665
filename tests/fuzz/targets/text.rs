//! What users type and what services answer, which is parsed outside the sandbox.

use std::fmt::{Debug, Display};

use tidewaiter::advisory::{Order, parse_record};
use tidewaiter::model::{Checksum, Coordinate, Digest, ImageReference, LicencePattern, Package, Platform, Terms};
use tidewaiter::source::package::{Document, SimplePage};
use tidewaiter::source::parse_name;

const ORDERS: [Order; 12] = {
    use Order::*;
    [Apk, Composer, Cran, Debian, Gem, Go, Maven, NuGet, Python, Rpm, RpmWithoutEpoch, Semver]
};

/// What is understood is stored and shown in one spelling, which must mean the same.
#[track_caller]
fn assert_reads_back<T: Display + Debug + PartialEq>(text: &str, read: impl Fn(&str) -> Option<T>) {
    if let Some(value) = read(text) {
        assert_eq!(read(&value.to_string()), Some(value), "from {text:?}");
    }
}

pub fn names(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    assert_reads_back(text, |text| text.parse::<ImageReference>().ok());
    assert_reads_back(text, |text| text.parse::<Platform>().ok());
    assert_reads_back(text, |text| text.parse::<Digest>().ok());
    assert_reads_back(text, |text| Coordinate::parse(text)?.ok());
    let _ = (parse_name(text), Checksum::parse(text), Package::from_purl(text).map(|package| package.purl()));
}

pub fn licence(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    Terms::read(&text).unlisted_ids().for_each(|id| _ = tidewaiter::model::versions_of(&id));
    let _ = LicencePattern::read(&text);
}

/// Takes three versions, one on each line. Sorting by an order that contradicts itself panics.
pub fn versions(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let [a, b, c] = text.splitn(3, '\n').collect::<Vec<_>>()[..] else { return };
    for order in ORDERS {
        let first = order.compare(a, b);
        assert_eq!(first, order.compare(b, a).reverse(), "{order:?}: {a:?} {b:?}");
        // Maven's own order is not transitive.
        if order != Order::Maven && first == order.compare(b, c) {
            assert_eq!(first, order.compare(a, c), "{order:?}: {a:?} {b:?} {c:?}");
        }
    }
}

pub fn advisory(input: &[u8]) {
    let Ok(record) = parse_record(input, true) else { return };
    for affected in &record.affected {
        for version in affected.versions.fixes().take(3).chain(["1.0"]) {
            ORDERS.into_iter().for_each(|order| _ = affected.versions.answer(order, version));
        }
    }
}

pub fn simple_page(input: &[u8]) {
    let (url, text) = ("https://index.test/simple/cart/".parse().unwrap(), String::from_utf8_lossy(input).into_owned());
    for file in SimplePage::read(Document { url, text }).iter().flat_map(|page| &page.files) {
        file.checksums();
    }
}
